// Renders the annotated examples in the guidelines.

import { renderSpans } from "../editor/render.js";

const { labels } = JSON.parse(document.getElementById("setup").textContent);

for (const example of document.querySelectorAll(".guidelines [data-spans]")) {
	const { language } = example.closest(".guidelines").dataset;
	const spans = JSON.parse(example.dataset.spans);
	renderSpans(example, { text: example.textContent, spans, language }, labels);
}
