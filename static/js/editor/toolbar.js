import { setLabelColor } from "./render.js";

export class Toolbar {
	constructor(element, labels, reasonNames) {
		this.element = element;
		this.labels = labels;
		this.reasonNames = reasonNames;
		this.statusElement = element.querySelector(".editor-status");
		const templateButton = element.querySelector("[data-action=label]");
		templateButton.replaceWith(...labels.map((label) => createLabelButton(templateButton, label)));
	}

	// `enabled` and `pressed` map actions to booleans. Actions are enabled by default.
	update({ selectedText, span, enabled, pressed }) {
		for (const button of this.element.querySelectorAll("[data-action]")) {
			const { action } = button.dataset;
			button.setAttribute("aria-disabled", enabled[action] === false);
			if (action in pressed) button.setAttribute("aria-pressed", pressed[action]);
			if (action === "label") button.setAttribute("aria-pressed", button.value === span?.label);
		}
		if (!selectedText) return this.showMessage(matchMedia("(pointer: coarse)").matches ? "idle" : "idleKeys");
		const { description } = this.labels.find((label) => label.name === span?.label) ?? {};
		const reason = this.reasonNames.get(span?.diff) ?? span?.diff;
		const details = reason ? ["DIFF", reason, span.comment] : [description];
		const statusParts = span ? [span.label, ...details] : [this.statusElement.dataset.selected];
		const quote = document.createElement("bdi");
		quote.textContent = selectedText;
		this.statusElement.replaceChildren(quote, ` ${statusParts.filter(Boolean).join(" · ")}`);
	}

	showMessage(messageKey, count) {
		this.statusElement.textContent = this.statusElement.dataset[messageKey].replace("{count}", count);
	}
}

function createLabelButton(templateButton, label) {
	const button = templateButton.cloneNode(true);
	const [keyElement, nameElement] = button.children;
	setLabelColor(button, label);
	button.value = nameElement.textContent = label.name;
	button.title = [label.description, label.examples?.join(", ")].filter(Boolean).join("\n");
	if (label.key) keyElement.textContent = label.key;
	else keyElement.remove();
	return button;
}
