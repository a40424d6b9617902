import { conflictsWith, sortSpans } from "./spans.js";

// Skips a span that conflicts with an earlier one. Returns a Map from span to its <mark>.
export function renderSpans(element, { text, spans, language }, labels, getClassName = () => "") {
	const characters = [...text];
	const marks = new Map();
	const fragment = document.createDocumentFragment();
	const stack = [{ span: { end: characters.length }, node: fragment }];
	let currentOffset = 0;

	const appendTextUntil = (end) => {
		if (end > currentOffset) stack.at(-1).node.append(characters.slice(currentOffset, end).join(""));
		currentOffset = end;
	};
	const closeSpansUntil = (offset) => {
		while (stack.length > 1 && stack.at(-1).span.end <= offset) {
			appendTextUntil(stack.at(-1).span.end);
			stack.pop();
		}
		appendTextUntil(offset);
	};

	for (const span of sortSpans(spans)) {
		closeSpansUntil(span.start);
		if (stack.length > 1 && conflictsWith(stack.at(-1).span, span)) continue;
		const mark = document.createElement("mark");
		mark.className = `span ${getClassName(span) ?? ""}`.trim();
		mark.classList.toggle("diff", Boolean(span.diff));
		mark.classList.toggle("inner", stack.length % 2 === 0);
		mark.dataset.label = [span.label, span.diff && "DIFF"].filter(Boolean).join(" · ");
		if (span.diff) mark.title = [span.diff, span.comment].filter(Boolean).join(": ");
		setLabelColor(
			mark,
			labels.find((label) => label.name === span.label),
		);
		stack.at(-1).node.append(mark);
		stack.push({ span, node: mark });
		marks.set(span, mark);
	}
	closeSpansUntil(characters.length);

	element.classList.add("tagged");
	element.dir = "auto";
	if (language) element.lang = language;
	element.replaceChildren(fragment);
	return marks;
}

export function setLabelColor(element, label) {
	element.style.setProperty("--colour", label?.colour || "#71717a");
}
