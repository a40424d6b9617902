import { renderSpans } from "../editor/render.js";
import { getJson } from "../lib/api.js";
import { createElement } from "../lib/dom.js";

const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

// Fetches the adjacent sentences and the change history of `sentence` from its API `url`, and
// returns their elements. `labels` supplies the colors; `sentenceRelations`, if provided, renders
// relations.
export async function fetchContextAndHistory(url, sentence, labels, sentenceRelations) {
	const [neighbours, entries] = await Promise.all([getJson(`${url}neighbours/`), getJson(`${url}history/`)]);
	const createContextElements = (title, texts) => {
		const textElement = Object.assign(createElement("bdi", "", texts.join(" ")), { lang: sentence.language });
		return texts.length ? [createElement("p", "", createElement("strong", "", `${title} `), textElement)] : [];
	};
	const items = entries.map(({ what: action, who: actor, when: timestamp, spans, relations, comment }) => {
		const byline = [actor, timestamp && DATE_FORMAT.format(new Date(timestamp))].filter(Boolean).join(" · ");
		const item = createElement(
			"li",
			"",
			createElement("strong", "", action),
			" ",
			createElement("span", "muted", byline),
		);
		if (comment) item.append(createElement("p", "", createElement("q", "", comment)));
		if (sentenceRelations && relations?.length) {
			sentenceRelations.renderHistoryEntry(item.appendChild(createElement("div")), { ...sentence, spans, relations });
		} else if (spans) renderSpans(item.appendChild(createElement("p")), { ...sentence, spans }, labels);
		return item;
	});
	return [
		...createContextElements("Before", neighbours.before),
		...createContextElements("After", neighbours.after),
		createElement("ol", "", ...items),
	];
}
