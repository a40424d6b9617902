// The practice page: displays feedback after each answer.

import { renderSpans } from "../editor/render.js";
import { postJson } from "../lib/api.js";
import { bindActions, editor, getElement, renderProgress, setup, showActions, showQuestion } from "./exercise.js";

const { sentences, language } = setup.practice;
let { position } = setup.practice;

function showCurrentSentence() {
	getElement("explanation").hidden = true;
	renderProgress(position, sentences.length);
	showQuestion(sentences[position], language);
	showActions(["check"], "check");
}

function showFeedback(text, submittedSpans, { right: expectedSpans, mistakes, why: explanation }) {
	renderSpans(getElement("given"), { text, spans: submittedSpans, language }, setup.labels);
	renderSpans(getElement("right"), { text, spans: expectedSpans, language }, setup.labels);
	getElement("mistakes").replaceChildren(...mistakes.map((mistake) => createMistakeItem(text, mistake)));
	getElement("mistakes").hidden = !mistakes.length;
	getElement("all-right").hidden = mistakes.length > 0;
	Object.assign(getElement("why"), { textContent: explanation, hidden: !explanation });
	getElement("question").hidden = true;
	getElement("explanation").hidden = false;
	getElement("explanation").focus();
	showActions(mistakes.length ? ["again", "next"] : ["next"], "next");
}

// Returns the list item for `mistake`, with its spans rendered at {given} and {right}.
function createMistakeItem(text, mistake) {
	const templates = document.importNode(getElement("mistake-kinds").content, true);
	const item = templates.querySelector(`[data-kind=${mistake.kind}]`);
	const message = item.lastElementChild;
	const segments = message.textContent.split(/\{(given|right)\}/);
	message.replaceChildren(
		...segments.map((segment, index) => (index % 2 ? createSpanQuote(text, mistake[segment]) : segment)),
	);
	return item;
}

function createSpanQuote(text, { start, end, label }) {
	const element = document.createElement("bdi");
	const spanText = [...text].slice(start, end).join("");
	const spans = [{ start: 0, end: end - start, label }];
	renderSpans(element, { text: spanText, spans, language }, setup.labels);
	return element;
}

bindActions({
	async check() {
		const [{ id, text }, { spans }] = [sentences[position], editor];
		showFeedback(text, spans, await postJson(`${setup.api}practice/`, { sentence: id, spans }));
	},
	again: showCurrentSentence,
	next() {
		if (position + 1 === sentences.length) {
			return location.assign(getElement("explanation").dataset.onward);
		}
		position += 1;
		showCurrentSentence();
	},
});
showCurrentSentence();
