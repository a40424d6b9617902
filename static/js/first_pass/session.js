// The worker's current, upcoming and answered assignments. This module does not use the DOM.
// The API field `ticket` is an assignment's token.

import { getJson } from "../lib/api.js";
import { Outbox } from "./outbox.js";
import { PrefixedStorage } from "./storage.js";

const MAX_HISTORY_LENGTH = 20;

const excludeAssignment = (assignments, excluded) => assignments.filter(({ ticket }) => ticket !== excluded?.ticket);
const serializeAnnotations = ({ spans, relations }) => JSON.stringify([spans, relations ?? null]);

export class Session {
	// The latest lease response: {assignments, answered, allowance, skipped, waiting}.
	leases;
	// The reason that an answer was stored but not counted. Cleared by the next submit or skip.
	notice = null;
	#apiUrl;
	#drafts;
	#onChange;
	#pendingAssignment = null; // the next assignment to answer
	#revisitedAssignment = null; // an answered assignment that the worker reopened
	#history = []; // newest first, with the submitted spans and relations
	#isHistoryComplete = false;

	constructor({ api: apiUrl, scope, leases }, onChange) {
		this.#apiUrl = apiUrl;
		this.#onChange = onChange;
		this.#drafts = new PrefixedStorage(`${scope}:draft`);
		this.outbox = new Outbox(new PrefixedStorage(`${scope}:outbox`), apiUrl, {
			onLeases: (leases) => {
				this.leases = leases;
				// A blocked worker's answers would not be counted.
				if (["paused", "onboarding"].includes(leases.waiting)) {
					this.#pendingAssignment = this.#revisitedAssignment = null;
				}
				if (leases.counted === false) this.notice = leases.detail;
				this.#update();
			},
			onEntry: (entry) => this.#markCompleted(entry),
			onChange: () => this.#update(),
		});
		this.leases = leases;
		for (const entry of this.outbox.entries) this.#markCompleted(entry);
		this.#restoreDrafts();
		this.#pendingAssignment ??= this.#getNextAssignment();
	}

	get currentAssignment() {
		return this.#revisitedAssignment ?? this.#pendingAssignment;
	}

	get isRevisiting() {
		return Boolean(this.#revisitedAssignment);
	}

	get canGoBack() {
		return Boolean(this.#getPreviousAssignment()) || (!this.#isHistoryComplete && this.leases.answered > 0);
	}

	// Unsent edits to the current assignment: {spans, relations, seconds, dismissed}.
	get draft() {
		return this.#drafts.get(this.currentAssignment.ticket);
	}

	saveDraft(annotations, seconds, dismissed) {
		const { ticket } = this.currentAssignment;
		this.#drafts.set(ticket, { ticket, ...annotations, seconds, dismissed, earlier: this.#revisitedAssignment });
	}

	submit(annotations, seconds, newlyDismissed) {
		const dismissed = [...(this.currentAssignment.dismissed ?? []), ...newlyDismissed];
		const isUnchanged =
			!newlyDismissed.length &&
			this.#revisitedAssignment &&
			serializeAnnotations(annotations) === serializeAnnotations(this.#revisitedAssignment);
		this.#completeAssignment(
			isUnchanged ? null : "answer",
			{ ...this.currentAssignment, ...annotations, dismissed },
			seconds,
		);
	}

	// Skips the current assignment, or leaves a revisited answer unchanged.
	skip() {
		this.#completeAssignment(this.#revisitedAssignment ? null : "skip", this.currentAssignment);
	}

	async goBack() {
		if (!this.#getPreviousAssignment() && this.canGoBack) {
			const { currentAssignment } = this;
			const { assignments } = await getJson(`${this.#apiUrl}answers/`);
			this.#history.push(...this.#history.reduce(excludeAssignment, assignments));
			this.#isHistoryComplete = true;
			if (this.currentAssignment !== currentAssignment) return;
		}
		this.#revisitedAssignment = this.#getPreviousAssignment() ?? this.#revisitedAssignment;
		this.#update();
	}

	unskip() {
		this.outbox.requestLeases("assignments/unskip/");
	}

	#completeAssignment(action, { ...assignment }, seconds) {
		delete assignment.refusal;
		if (action) {
			this.outbox.add(action, assignment, seconds);
			this.#markCompleted({ action, assignment });
		}
		this.#drafts.delete(assignment.ticket);
		this.#revisitedAssignment = this.notice = null;
		this.#update();
	}

	#markCompleted({ action, assignment }) {
		this.leases.assignments = excludeAssignment(this.leases.assignments, assignment);
		if (this.#pendingAssignment?.ticket === assignment.ticket) this.#pendingAssignment = null;
		if (action !== "answer") return;
		this.#history = [assignment, ...excludeAssignment(this.#history, assignment)];
		if (this.#history.length > MAX_HISTORY_LENGTH) this.#history.pop();
	}

	#restoreDrafts() {
		for (const { ticket, earlier: revisitedAssignment } of this.#drafts.getValues()) {
			const leasedAssignment = this.leases.assignments.find((assignment) => assignment.ticket === ticket);
			if (leasedAssignment) this.#pendingAssignment = leasedAssignment;
			else if (revisitedAssignment) this.#revisitedAssignment = revisitedAssignment;
			else if (this.#getNextAssignment()?.ticket !== ticket) this.#drafts.delete(ticket);
		}
	}

	#getPreviousAssignment() {
		const history = excludeAssignment(this.#history, this.#pendingAssignment);
		return history[history.findIndex(({ ticket }) => ticket === this.#revisitedAssignment?.ticket) + 1];
	}

	#getNextAssignment() {
		const [rejectedEntry] = this.outbox.rejectedEntries;
		if (rejectedEntry) return { ...rejectedEntry.assignment, refusal: rejectedEntry.refusal };
		return this.leases.assignments[0] ?? null;
	}

	// A response never replaces the displayed assignment, or a keystroke could edit the wrong one.
	#update() {
		this.#pendingAssignment ??= this.#getNextAssignment();
		this.#onChange();
	}
}
