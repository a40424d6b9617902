// Shared by the practice and qualification pages: the editor, the progress bar and the buttons.

import { Editor } from "../editor/editor.js";
import { bindActionButtons, getShortcut } from "../editor/keyboard.js";
import { ApiError } from "../lib/api.js";

const DOUBLE_CLICK_MS = 300;

// Returns the element with `id`.
export const getElement = (id) => document.getElementById(id);
export const setup = JSON.parse(getElement("setup").textContent);
export const editor = new Editor(getElement("editor"), { labels: setup.labels });

let enterAction;

// Displays the progress for the zero-based `index` out of `count` sentences.
export function renderProgress(index, count) {
	const { text } = getElement("position").dataset;
	const number = Math.min(index + 1, count);
	getElement("position").textContent = text.replace("{number}", number).replace("{count}", count);
	Object.assign(getElement("progress"), { max: count, value: index });
}

// Loads `sentence`, written in `language`, into the editor and focuses it.
export function showQuestion(sentence, language) {
	getElement("question").hidden = false;
	editor.load({ ...sentence, spans: sentence.spans ?? [], language });
	editor.focus();
}

// Displays only the buttons for `actions`. Enter triggers `defaultAction`, if provided.
export function showActions(actions, defaultAction) {
	for (const button of getElement("moves").children) {
		button.hidden = !actions.includes(button.dataset.action);
	}
	enterAction = defaultAction;
}

// Binds the buttons and Enter to `actions`, an object of handlers by name. One handler runs at a
// time. If it throws an ApiError, the message is displayed and the page is otherwise unchanged.
export function bindActions(actions) {
	let isRunning = false;
	const runAction = async (action) => {
		if (isRunning) return;
		isRunning = true;
		getElement("failure").hidden = true;
		try {
			await actions[action]();
		} catch (error) {
			if (!(error instanceof ApiError)) throw error;
			getElement("failure").textContent = error.message || getElement("failure").dataset.text;
			getElement("failure").hidden = false;
		} finally {
			isRunning = false;
		}
	};
	// The next button appears at the same position, so a double click would activate both.
	let lastClickTime = 0;
	bindActionButtons(getElement("moves"), (action, { detail, timeStamp }) => {
		if (detail < 2 || timeStamp - lastClickTime > DOUBLE_CLICK_MS) runAction(action);
		lastClickTime = timeStamp;
	});
	document.addEventListener("keydown", (event) => {
		if (!getElement("question").hidden && editor.handleKey(event)) return;
		if (getShortcut(event) !== "Enter" || !enterAction) return;
		event.preventDefault();
		if (!event.repeat) runAction(enterAction);
	});
}
