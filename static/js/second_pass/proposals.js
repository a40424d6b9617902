// Proposed spans: the workers' changes to the pre-tags, and their disagreements.

import { renderSpans } from "../editor/render.js";
import { createElement } from "../lib/dom.js";

// Returns whether spans `a` and `b` have the same offsets, label and DIFF reason.
export const isSameSpan = (a, b) => a.start === b.start && a.end === b.end && a.label === b.label && a.diff === b.diff;

const isDisputed = ({ workers }, sentence) => workers.length > 0 && workers.length < sentence.answers.length;

// Returns whether a worker of `sentence` removed a proposal that has a `suggestion`, or added one
// that has none. `workers` are those whose answers contain the proposal.
export const isChanged = ({ workers, suggestion }, sentence) =>
	suggestion ? workers.length < sentence.answers.length : workers.length > 0;

// Returns the CSS class for `span` in `sentence`.
export const getSpanClassName = (span, sentence) =>
	getProposalClassName(
		sentence.proposals.find((proposal) => isSameSpan(proposal.span, span)),
		sentence,
	);

// Returns the CSS class for `proposal` in `sentence`: "disputed", "changed" or "".
export function getProposalClassName(proposal, sentence) {
	if (!proposal) return "";
	if (isDisputed(proposal, sentence)) return "disputed";
	return isChanged(proposal, sentence) ? "changed" : "";
}

// Returns the booleans that determine the badges of `sentence`, including `relationProposals`.
export function getFlags(sentence, relationProposals = []) {
	const proposals = [...sentence.proposals, ...relationProposals];
	const annotations = [...sentence.spans, ...(sentence.relations ?? [])];
	return {
		isChanged: proposals.some((proposal) => isChanged(proposal, sentence)),
		isDisputed: proposals.some((proposal) => isDisputed(proposal, sentence)),
		hasOpenDiff: annotations.some(({ diff, kept }) => diff && !kept),
		hasKeptDiff: annotations.some(({ kept }) => kept),
	};
}

// Returns a list item for each proposal of `sentence`, except applied pre-tags that every worker
// accepted. `labels` supplies the colors; `isEditable` adds the action buttons.
export function createProposalItems(sentence, labels, isEditable) {
	const characters = [...sentence.text];
	return sentence.proposals.flatMap((proposal, index) => {
		const { span } = proposal;
		const isApplied = sentence.spans.some((other) => isSameSpan(other, span));
		if (isApplied && !span.diff && !isChanged(proposal, sentence)) return [];

		const quote = createElement("span");
		const text = characters.slice(span.start, span.end).join("");
		const spans = [{ ...span, start: 0, end: span.end - span.start }];
		renderSpans(quote, { text, spans, language: sentence.language }, labels);
		const item = createElement("li", isApplied ? "" : "left-out", quote);
		item.append(createElement("span", "muted", describeProposal(span, proposal, sentence)));
		if (isEditable) {
			if (!isApplied) item.append(createActionButton("Use", "use", index, text));
			else if (!span.diff) item.append(createActionButton("Remove", "drop", index, text));
			else item.append(...createDiffButtons(span, sentence, index, text));
		}
		return [item];
	});
}

function createDiffButtons(span, sentence, index, text) {
	const { kept } = sentence.spans.find((other) => isSameSpan(other, span));
	return [
		createActionButton(span.label ? `Settle as ${span.label}` : "Choose a label", "settle", index, text),
		createActionButton("Not an entity", "drop", index, text),
		kept ? createElement("span", "badge", "Kept") : createActionButton("Keep as DIFF", "keep", index, text),
	];
}

// Describes a proposed span or relation of `sentence`: its `diff` reason and `comment`, or which
// `workers` added it, or which removed the `suggestion`.
export function describeProposal({ diff, comment }, { suggestion, workers }, sentence) {
	const otherWorkers = sentence.answers.map(({ worker }) => worker).filter((name) => !workers.includes(name));
	if (diff) {
		const reason = [diff, comment && `“${comment}”`].filter(Boolean).join(": ");
		return [reason, workers.join(", ")].filter(Boolean).join(" · ");
	}
	if (!suggestion) {
		const countText = otherWorkers.length ? ` (${workers.length} of ${sentence.answers.length})` : "";
		return `added by ${workers.join(", ")}${countText}`;
	}
	const confidenceText = suggestion.confidence ? `, ${Math.round(100 * suggestion.confidence)}% sure` : "";
	return `pre-tag${confidenceText}${otherWorkers.length ? ` · removed by ${otherWorkers.join(", ")}` : ""}`;
}

// Creates a button with `caption` for `action` on the proposal at `index`. `subject` completes its
// accessible name.
export function createActionButton(caption, action, index, subject) {
	const element = createElement("button", "button quiet small", caption);
	Object.assign(element, { type: "button", value: index, ariaLabel: `${caption}: ${subject}` });
	element.dataset.action = action;
	return element;
}
