// The editor's relation controls: the list under the sentence, two buttons and the status line.

import { getReasonNames } from "../editor/diff_dialog.js";
import { createElement } from "../lib/dom.js";
import { cloneTemplate, createRelationElement, formatRelation, getSpanText } from "./format.js";
import { sortRelations, violatesType } from "./rules.js";

export class RelationPanel {
	#options;
	#toolbar;
	#note;
	#list;
	#tools;
	#reasonNames;
	#sentence;
	#buttons = new Map(); // keyed by relation

	// `options` is {labels, types, onSelect(relation)}.
	constructor({ textViewElement, toolbar, diffDialog }, options) {
		this.#options = options;
		this.#toolbar = toolbar;
		[this.#note, this.#list, this.#tools] = cloneTemplate("relation-panel-template").children;
		this.#reasonNames = getReasonNames(diffDialog);
		textViewElement.before(this.#note);
		textViewElement.after(this.#list);
		toolbar.querySelector(".editor-tools").prepend(this.#tools);
	}

	render(sentence, relations, spansFixed) {
		this.#sentence = sentence;
		this.#note.hidden = !spansFixed;
		this.#tools.hidden = !relations;
		this.#list.hidden = !relations?.length;
		this.#toolbar.classList.toggle("spans-fixed", spansFixed);
		this.#buttons = new Map(sortRelations(relations ?? []).map((relation) => [relation, this.#createButton(relation)]));
		this.#list.replaceChildren(...[...this.#buttons.values()].map((button) => createElement("li", "", button)));
	}

	// Runs after Toolbar.update(), and overrides the button states and status for relations.
	update({ selectedRelation, head, span, spansFixed }) {
		for (const [relation, button] of this.#buttons) button.ariaPressed = relation === selectedRelation;
		const enabled = { relate: selectedRelation || head || span, reverse: selectedRelation };
		if (selectedRelation || spansFixed) enabled.remove = enabled.diff = selectedRelation;
		for (const [action, isEnabled] of Object.entries(enabled)) this.#getToolButton(action).ariaDisabled = !isEnabled;
		this.#getToolButton("relate").ariaPressed = Boolean(head);
		this.#tools.classList.toggle("retyping", Boolean(selectedRelation));

		const setStatus = (quote, ...statusParts) =>
			this.#toolbar
				.querySelector(".editor-status")
				.replaceChildren(quote && createElement("bdi", "", quote), ` ${statusParts.filter(Boolean).join(" · ")}`);
		const messages = this.#list.dataset;
		const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
		if (selectedRelation) {
			setStatus(formatRelation(selectedRelation, this.#sentence), ...this.#getDetails(selectedRelation));
		} else if (head) {
			const tailText = span && span !== head ? getSpanText(this.#sentence, span) : "…";
			setStatus(`${getSpanText(this.#sentence, head)} → ${tailText}`, hasKeyboard ? messages.tailKeys : messages.tail);
		} else if (spansFixed) {
			setStatus(span ? getSpanText(this.#sentence, span) : "", hasKeyboard ? messages.headKeys : messages.head);
		}
	}

	destroy() {
		for (const element of [this.#note, this.#list]) element.remove();
	}

	#getToolButton(action) {
		return this.#toolbar.querySelector(`[data-action=${action}]`);
	}

	#getDetails(relation) {
		const { label, diff, comment } = relation;
		const { types } = this.#options;
		if (diff) return [this.#reasonNames.get(diff) ?? diff, comment];
		return [
			violatesType(relation, types) ? this.#list.dataset.misfit : types.find(({ name }) => name === label)?.description,
		];
	}

	#createButton(relation) {
		const { labels, types, onSelect } = this.#options;
		const warning = violatesType(relation, types) && createElement("span", "badge danger", this.#list.dataset.misfit);
		const button = createElement(
			"button",
			relation.diff && "diff",
			createRelationElement(relation, this.#sentence, labels),
			warning,
		);
		return Object.assign(button, { type: "button", onclick: () => onSelect(relation) });
	}
}
