// The request queue of the worker's page. Answers and skips are persisted, then sent sequentially
// and retried until acknowledged. Each has an idempotency key, so a retry or a duplicate from
// another tab is safe.

import { ApiError, postJson } from "../lib/api.js";

const PREFETCH_COUNT = 4;
const MAX_PREFETCH_COUNT = 10;
const INITIAL_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 20_000;
const NON_RETRYABLE_STATUSES = [400, 404, 409, 413, 422]; // a retry would fail again

export class Outbox {
	// The ApiError of the last request, or null after a success.
	lastError = null;
	#store;
	#apiUrl;
	#listener;
	#isSending = false;
	#leaseRequestPath = null; // requested once no entry is pending
	#completedTokens = new Set(); // assignment tokens that the in-flight response may still list
	#failureCount = 0;
	#retryTimer;

	// `listener` has onLeases(leases), onChange(), and onEntry(entry) for other tabs' entries.
	constructor(store, apiUrl, listener) {
		this.#store = store;
		this.#apiUrl = apiUrl;
		this.#listener = listener;
		store.watch((entry) => {
			if (entry) {
				this.#completedTokens.add(entry.assignment.ticket);
				listener.onEntry(entry);
			} else this.requestLeases();
			listener.onChange();
		});
		addEventListener("online", () => this.flush());
		addEventListener("beforeunload", (event) => store.memoryFallback.size && event.preventDefault());
	}

	// All entries, oldest first: {key, order, action, assignment, seconds, refusal?}.
	get entries() {
		return this.#store.getValues().sort((a, b) => a.order - b.order);
	}

	get pendingEntries() {
		return this.entries.filter((entry) => !("refusal" in entry));
	}

	get rejectedEntries() {
		return this.entries.filter((entry) => "refusal" in entry);
	}

	get isSending() {
		return this.#isSending;
	}

	// Enqueues `action` ("answer" or "skip"). `assignment` contains an answer's annotations.
	add(action, assignment, seconds) {
		// randomUUID requires HTTPS, which a private network may not have.
		const key = crypto.getRandomValues(new BigUint64Array(2)).join("-");
		const order = Math.max(Date.now(), (this.entries.at(-1)?.order ?? 0) + 1);
		this.#store.set(key, { key, order, action, assignment, seconds });
		this.#completedTokens.add(assignment.ticket);
		for (const entry of this.rejectedEntries) {
			if (entry.assignment.ticket === assignment.ticket) this.#store.delete(entry.key);
		}
		this.flush();
	}

	requestLeases(path = this.#leaseRequestPath ?? "assignments/") {
		this.#leaseRequestPath = path;
		this.flush();
	}

	async flush() {
		if (this.#isSending) return;
		this.#isSending = true;
		clearTimeout(this.#retryTimer);
		try {
			while (this.pendingEntries.length || this.#leaseRequestPath) await this.#sendNext();
		} catch (error) {
			if (!(error instanceof ApiError)) throw error;
			this.lastError = error;
			const delay = Math.min(INITIAL_RETRY_DELAY_MS * 2 ** this.#failureCount++, MAX_RETRY_DELAY_MS);
			this.#retryTimer = setTimeout(() => this.flush(), delay * (0.75 + Math.random() / 2));
		} finally {
			this.#isSending = false;
			this.#listener.onChange();
		}
	}

	async #sendNext() {
		const [entry, ...queuedEntries] = this.pendingEntries;
		const otherEntries = this.entries.filter(({ key }) => key !== entry?.key);
		this.#completedTokens = new Set(otherEntries.map(({ assignment }) => assignment.ticket));
		// The server still counts the queued entries as leased.
		const prefetchCount = Math.min(PREFETCH_COUNT + queuedEntries.length, MAX_PREFETCH_COUNT);
		const leases = await (entry ? this.#sendEntry(entry, prefetchCount) : this.#fetchLeases(prefetchCount));
		this.lastError = null;
		this.#failureCount = 0;
		if (!leases) return;
		const assignments = leases.assignments.filter(({ ticket }) => !this.#completedTokens.has(ticket));
		this.#listener.onLeases({ ...leases, assignments });
	}

	async #fetchLeases(prefetchCount) {
		const path = this.#leaseRequestPath;
		const leases = await postJson(this.#apiUrl + path, { hold: prefetchCount });
		if (this.#leaseRequestPath === path) this.#leaseRequestPath = null;
		return leases;
	}

	async #sendEntry(entry, prefetchCount) {
		const { key, action, assignment, seconds } = entry;
		const { spans, relations = null, dismissed } = assignment;
		const body =
			action === "answer"
				? { spans, relations, dismissed, key, seconds, hold: prefetchCount }
				: { hold: prefetchCount };
		try {
			const leases = await postJson(`${this.#apiUrl}assignments/${assignment.ticket}/${action}/`, body);
			this.#store.delete(key);
			return leases;
		} catch (error) {
			if (!NON_RETRYABLE_STATUSES.includes(error.status)) throw error;
			const latestEntry = this.entries.findLast((candidate) => candidate.assignment.ticket === assignment.ticket);
			if (action === "answer" && latestEntry?.key === key) {
				this.#store.set(key, { ...entry, refusal: error.message });
			} else this.#store.delete(key);
			this.#leaseRequestPath ??= "assignments/";
			return null;
		}
	}
}
