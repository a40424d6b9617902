// The screening page. A decision is displayed immediately; requests are sent in order and retried.

import { postJson } from "../lib/api.js";

const RETRY_DELAY_MS = 2000;
const MAX_SECONDS_PER_SENTENCE = 60; // longer durations are idle time

const getElement = (id) => document.getElementById(id);
const list = getElement("screen");
const apiUrl = list.dataset.api;
const answeredRows = []; // oldest first
let requestQueue = Promise.resolve();
let startTime = performance.now();

const getUnansweredRows = () => [...list.querySelectorAll("li:not([data-verdict])")];

function enqueueRequest(task) {
	requestQueue = requestQueue.then(task);
}

// Posts `body` to `url`, retrying transient errors. Resolves to the response body, or to undefined
// after displaying a permanent error.
async function postWithRetry(url, body) {
	for (;;) {
		try {
			const response = await postJson(url, body);
			getElement("offline").hidden = true;
			return response;
		} catch (error) {
			const isTransient = error.status === 0 || error.status === 429 || error.status >= 500;
			getElement("offline").hidden = !isTransient;
			if (!isTransient) {
				Object.assign(getElement("refusal"), { textContent: error.message, hidden: false });
				return undefined;
			}
			await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
		}
	}
}

function createRow(sentence) {
	const row = getElement("row").content.firstElementChild.cloneNode(true);
	row.dataset.id = sentence.id;
	Object.assign(row.querySelector(".sentence"), {
		textContent: sentence.text,
		lang: sentence.language,
	});
	Object.assign(row.querySelector(".translation"), {
		textContent: sentence.translation,
		lang: sentence.translation_language ?? "",
	});
	return row;
}

function setRowDecision(row, decision) {
	if (decision) row.dataset.verdict = decision;
	else delete row.dataset.verdict;
	for (const button of row.querySelectorAll("button")) {
		button.disabled = Boolean(decision);
		button.setAttribute("aria-pressed", button.value === decision);
	}
}

function focusNextRow() {
	const [currentRow] = getUnansweredRows();
	list.querySelector("[aria-current]")?.removeAttribute("aria-current");
	currentRow?.setAttribute("aria-current", "true");
	currentRow?.focus({ preventScroll: true });
	currentRow?.scrollIntoView({ block: "nearest" });
	getElement("undo").disabled = !answeredRows.length;
	startTime = performance.now();
}

async function loadNextPage() {
	if (getUnansweredRows().length) return;
	const page = await postWithRetry(apiUrl);
	if (!page) return;
	list.replaceChildren(...page.sentences.map(createRow));
	getElement("none").hidden = page.sentences.length > 0;
	for (const heading of document.querySelectorAll("[data-barred]")) {
		heading.hidden = heading.dataset.barred !== (page.barred ?? "");
	}
	focusNextRow();
}

function submitDecision(row, decision) {
	if (!row || row.dataset.verdict) return;
	const seconds = Math.min((performance.now() - startTime) / 1000, MAX_SECONDS_PER_SENTENCE);
	getElement("refusal").hidden = true;
	setRowDecision(row, decision);
	answeredRows.push(row);
	focusNextRow();
	enqueueRequest(async () => {
		const body = { has_entity: decision === "yes", seconds };
		if ((await postWithRetry(`${apiUrl}${row.dataset.id}/answer/`, body)) === undefined) row.remove();
	});
	if (!getUnansweredRows().length) enqueueRequest(loadNextPage);
}

function undoDecision() {
	const row = answeredRows.pop();
	if (!row) return;
	getElement("refusal").hidden = true;
	// Block input until the server responds, or a keystroke would apply to the wrong sentence.
	list.inert = true;
	enqueueRequest(async () => {
		if ((await postWithRetry(`${apiUrl}${row.dataset.id}/undo/`)) !== undefined) {
			setRowDecision(row, null);
			if (!row.isConnected) list.prepend(row);
			getElement("none").hidden = true;
		}
		list.inert = false;
		focusNextRow();
	});
}

list.addEventListener("click", (event) => {
	const button = event.target.closest("button");
	// The second click of a double click could hit a row of the next page.
	if (button && event.detail < 2) submitDecision(button.closest("li"), button.value);
});
getElement("undo").addEventListener("click", undoDecision);

document.addEventListener("keydown", (event) => {
	if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || list.inert) return;
	// With a Korean or Chinese input method active, only `event.code` identifies the letter.
	const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace("Key", "");
	const decision = { y: "yes", n: "no" }[letter.toLowerCase()];
	if (decision) submitDecision(getUnansweredRows()[0], decision);
	else if (letter.toLowerCase() === "z") undoDecision();
});
window.addEventListener("beforeunload", (event) => {
	if (answeredRows.length && !getElement("offline").hidden) event.preventDefault();
});

enqueueRequest(loadNextPage);
