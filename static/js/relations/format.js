// Formats a relation as head, type and tail.

import { setLabelColor } from "../editor/render.js";
import { createElement } from "../lib/dom.js";
import { formatRelationLabel } from "./rules.js";

// Returns a copy of the content of the <template> with `id`.
export const cloneTemplate = (id) => document.importNode(document.getElementById(id).content, true);

// Returns the substring of a sentence's `text` from code point `start` to `end`.
export const getSpanText = ({ text }, { start, end: createEndpoint }) =>
	[...text].slice(start, createEndpoint).join("");

// Returns `relation` in `sentence` as plain text.
export const formatRelation = (relation, sentence) =>
	[getSpanText(sentence, relation.head), formatRelationLabel(relation), "→", getSpanText(sentence, relation.tail)]
		.filter(Boolean)
		.join(" ");

// Returns an element that displays `relation` in `sentence`, with colors from `labels`.
export function createRelationElement(relation, sentence, labels) {
	const createEndpoint = (span) => {
		const element = Object.assign(createElement("bdi", "", getSpanText(sentence, span)), { lang: sentence.language });
		setLabelColor(
			element,
			labels.find(({ name }) => name === span.label),
		);
		return element;
	};
	const typeElement = createElement(
		"span",
		"phrase-type",
		formatRelationLabel(relation),
		createElement("span", "visually-hidden", " →"),
	);
	return createElement(
		"span",
		"phrase",
		createEndpoint(relation.head),
		" ",
		typeElement,
		" ",
		createEndpoint(relation.tail),
	);
}
