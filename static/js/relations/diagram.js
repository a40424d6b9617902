// A read-only view of a sentence with its spans and relation arcs.

import { TextView } from "../editor/text_view.js";
import { createElement } from "../lib/dom.js";
import { Arcs } from "./arcs.js";
import { cloneTemplate, formatRelation } from "./format.js";
import { resolveEndpoints, sortRelations } from "./rules.js";

export class Diagram {
	#labels;
	#textView;
	#arcs;
	#list = createElement("ul", "visually-hidden");
	#relations = [];

	constructor(element, labels, types) {
		const textViewElement = createElement(
			"div",
			"editor-surface diagram",
			...cloneTemplate("editor-template").firstElementChild.children,
		);
		element.replaceChildren(textViewElement, this.#list);
		this.#labels = labels;
		this.#textView = new TextView(textViewElement);
		this.#arcs = new Arcs(this.#textView, types);
	}

	// Renders `sentence`. `getClassName` is called with each span and each relation.
	render(sentence, getClassName = () => "") {
		this.#relations = sentence.relations.map((relation) => resolveEndpoints(relation, sentence.spans));
		this.#arcs.setRelations(this.#relations);
		this.#arcs.updateClasses((annotation) => ("head" in annotation ? getClassName(annotation) : ""));
		this.#textView.render(sentence, this.#labels, getClassName);
		this.#list.replaceChildren(
			...sortRelations(this.#relations).map((relation) => createElement("li", "", formatRelation(relation, sentence))),
		);
	}

	// Returns {span, relationIndex} for the annotation that the `target` element displays.
	getAnnotationForElement(target) {
		return {
			span: this.#textView.getSpanForElement(target),
			relationIndex: this.#relations.indexOf(this.#arcs.getRelationForElement(target)),
		};
	}
}
