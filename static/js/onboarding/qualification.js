// The qualification test. Each answer is saved immediately; only the server can score it.

import { postJson } from "../lib/api.js";
import { bindActions, editor, getElement, renderProgress, setup, showActions, showQuestion } from "./exercise.js";

const { attempt, sentences, language } = setup.attempt;
let position;

// Displays the sentence at `index`, or the submit prompt if `index` is past the last one.
function showPosition(index) {
	position = index;
	const sentence = sentences[position];
	renderProgress(position, sentences.length);
	getElement("complete").hidden = Boolean(sentence);
	if (sentence) {
		showQuestion(sentence, language);
		showActions(position ? ["back", "next"] : ["next"], "next");
	} else {
		getElement("question").hidden = true;
		getElement("complete").focus();
		showActions(["back", "finish"]);
	}
}

async function saveAnswer() {
	const { spans } = editor;
	await postJson(`${setup.api}test/answer/`, { attempt, position, spans });
	sentences[position].spans = spans;
}

bindActions({
	async next() {
		await saveAnswer();
		showPosition(position + 1);
	},
	async back() {
		// A sentence that was viewed but not annotated remains unanswered.
		if (sentences[position] && (sentences[position].spans || editor.spans.length)) await saveAnswer();
		showPosition(position - 1);
	},
	async finish() {
		await postJson(`${setup.api}test/finish/`, { attempt });
		location.assign(getElement("complete").dataset.onward);
	},
});
const firstUnansweredIndex = sentences.findIndex((sentence) => !sentence.spans);
showPosition(firstUnansweredIndex < 0 ? sentences.length : firstUnansweredIndex);
