// The audit page: one shortcut or click applies a finding's correction or keeps the annotation.

import { bindActionButtons, getShortcut } from "../editor/keyboard.js";
import { postJson } from "../lib/api.js";

const STATUS_LABELS = { open: "", fixed: "Fixed", kept: "Kept" };

const list = document.getElementById("suspects");
const rows = [...list.children];
const resolvedRows = []; // oldest first
let currentRow = rows[0];
let isSubmitting = false; // blocks input until the next sentence is displayed

const isOpen = (row) => row.dataset.status === "open";

function setCurrentRow(row) {
	currentRow.removeAttribute("aria-current");
	currentRow = row;
	row.setAttribute("aria-current", "true");
}

function focusRow(row) {
	if (!row) return;
	setCurrentRow(row);
	row.focus({ preventScroll: true });
	row.scrollIntoView({ block: "nearest" });
}

async function submitDecision(row, action) {
	if (isSubmitting || !row || isOpen(row) === (action === "undo")) return;
	const errorNotice = row.querySelector(".notice");
	isSubmitting = true;
	focusRow(row);
	try {
		const url = `${list.dataset.api}${row.dataset.id}/${action}/`;
		const { status, version } = await postJson(url, { version: Number(row.dataset.version) });
		Object.assign(row.dataset, { status, version });
		row.querySelector(".badge").textContent = STATUS_LABELS[status];
		errorNotice.hidden = true;
		if (!isOpen(row)) advanceFromRow(row);
	} catch (error) {
		errorNotice.textContent = error.message || "The server did not answer. Try again.";
		errorNotice.hidden = false;
	} finally {
		isSubmitting = false;
	}
}

function advanceFromRow(row) {
	resolvedRows.push(row);
	const nextRow = rows.slice(rows.indexOf(row)).find(isOpen);
	if (nextRow) focusRow(nextRow);
	else document.getElementById("onward")?.focus();
}

const HANDLERS_BY_SHORTCUT = {
	KeyF: () => submitDecision(currentRow, "fix"),
	KeyK: () => submitDecision(currentRow, "keep"),
	KeyZ: () =>
		submitDecision(
			resolvedRows.findLast((row) => !isOpen(row)),
			"undo",
		),
	KeyE: () => currentRow.querySelector("a").click(),
	ArrowDown: () => focusRow(currentRow.nextElementSibling),
	ArrowUp: () => focusRow(currentRow.previousElementSibling),
};

document.addEventListener("keydown", (event) => {
	const handler = HANDLERS_BY_SHORTCUT[getShortcut(event)];
	if (!handler) return;
	event.preventDefault();
	if (!event.repeat || event.code.startsWith("Arrow")) handler();
});
list.addEventListener("focusin", ({ target }) => setCurrentRow(target.closest("li")));
bindActionButtons(list, (action, { target }) => submitDecision(target.closest("li"), action));
setCurrentRow(currentRow);
