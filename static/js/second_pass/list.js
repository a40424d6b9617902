// A manager's sentence list: tracks the active row and dispatches shortcuts and clicks.

import { getShortcut } from "../editor/keyboard.js";
import { SentenceRow } from "./row.js";

const ACTIONS_BY_SHORTCUT = {
	Enter: "next",
	"Shift+Enter": "previous",
	KeyB: "previous",
	KeyH: "help",
	KeyS: "sendBack",
	KeyU: "history",
};

// Returns the element with `id`.
export const getElement = (id) => document.getElementById(id);
export const setup = JSON.parse(getElement("setup").textContent);
const { SentenceRelations } = setup.relationTypes.length ? await import("./relations.js") : {};

export class SentenceList {
	rows = [];
	activeRow = null;
	// Handlers for the shortcuts and buttons outside the rows. A page may add more.
	actions = {
		next: () => this.moveActiveRow(1),
		previous: () => this.moveActiveRow(-1),
		help: () => getElement("help").showModal(),
	};
	#rowOptions;

	// `onChange` is called when the server returns an updated sentence. `canCheck` displays the
	// button that marks a sentence as checked.
	constructor({ onChange = () => {}, canCheck = false } = {}) {
		const { api: apiUrl, labels, relationTypes } = setup;
		const createRelations = () => SentenceRelations && new SentenceRelations(labels, relationTypes);
		this.#rowOptions = { apiUrl, labels, createRelations, toolbar: getElement("toolbar"), onChange, canCheck };
		document.addEventListener("click", (event) => this.#handleClick(event));
		document.addEventListener("keydown", (event) => this.#handleKeyDown(event));
		addEventListener("beforeunload", (event) => {
			if (this.rows.some((row) => row.hasUnsavedChanges)) event.preventDefault();
		});
	}

	appendRows(element, sentences) {
		const rows = sentences.map((sentence) => new SentenceRow(sentence, this.#rowOptions));
		element.append(...rows.map((row) => row.element));
		this.rows.push(...rows);
	}

	findRow(id) {
		return this.rows.find((row) => row.sentence.id === id);
	}

	activate(row, target) {
		if (row === this.activeRow) return;
		const top = row.element.getBoundingClientRect().top;
		this.activeRow?.close();
		this.activeRow = row;
		row.open(target);
		scrollBy(0, row.element.getBoundingClientRect().top - top); // keeps the row under the pointer
	}

	focusRow(row) {
		this.activate(row);
		row.focus();
		row.element.scrollIntoView({ block: "center" });
	}

	// Activates the next (`direction` 1) or previous (-1) row. Returns false if none is visible.
	moveActiveRow(direction) {
		const row = this.rows[this.activeRow ? this.rows.indexOf(this.activeRow) + direction : 0];
		if (!row?.element.checkVisibility()) return false;
		this.focusRow(row);
		return true;
	}

	#handleClick({ target }) {
		const row = this.rows.find(({ element }) => element.contains(target));
		const button = target.closest("[data-action]");
		const action = button?.dataset.action;
		if (row) {
			const proposedSpan = row.sentence.proposals[button?.value]?.span;
			this.activate(row, target);
			(row.actions[action] ?? this.actions[action])?.(proposedSpan, button);
			if (proposedSpan) row.editor?.focus();
		} else if (this.actions[action]) {
			getElement("trouble").hidden = true;
			this.actions[action](button);
		}
	}

	#handleKeyDown(event) {
		if (document.querySelector("dialog[open]") || this.activeRow?.handleKey(event)) return;
		const action = ACTIONS_BY_SHORTCUT[getShortcut(event)];
		if (!action || event.repeat) return;
		event.preventDefault();
		if (this.actions[action]) this.actions[action]();
		else this.activeRow?.element.querySelector(`[data-action="${action}"]:not([hidden])`)?.click();
	}
}
