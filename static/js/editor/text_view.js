// Renders a sentence and maps between character offsets and screen coordinates. Tags (the elements
// that display labels) and the selection are overlays, so an edit never reflows the text.

import { renderSpans } from "./render.js";

const TAG_GAP_PX = 3;
const LINE_TOLERANCE_PX = 8; // rectangles on one line differ by their padding

export class TextView {
	// The relation arcs, or null. Arcs end on the tags, so all tags are then above their line.
	overlay = null;
	#characters = [];
	#textNodes = []; // {start, node}, where start is the node's character offset
	#marks = new Map();
	#selection = null;
	// Arcs change the text's height, which a ResizeObserver callback must not do synchronously.
	#resizeObserver = new ResizeObserver(() =>
		this.overlay ? requestAnimationFrame(() => this.#updateLayout()) : this.#updateLayout(),
	);

	constructor(element) {
		this.element = element;
		this.textElement = element.querySelector(".editor-text");
		this.tagLayer = element.querySelector(".editor-tags");
		this.selectionLayer = element.querySelector(".editor-bands");
		this.handles = [...element.querySelectorAll(".editor-handle")];
		this.#resizeObserver.observe(this.textElement);
		if (document.fonts.status === "loading") document.fonts.ready.then(() => this.#updateLayout());
	}

	get isRightToLeft() {
		return this.textElement.matches(":dir(rtl)");
	}

	get lineHeight() {
		return parseFloat(getComputedStyle(this.textElement).lineHeight);
	}

	render(sentence, labels, getClassName) {
		this.#characters = [...sentence.text];
		this.#selection = null;
		this.#marks = renderSpans(this.textElement, sentence, labels, getClassName);
		this.#textNodes = [];
		const walker = document.createTreeWalker(this.textElement, NodeFilter.SHOW_TEXT);
		for (let start = 0; walker.nextNode(); start += [...walker.currentNode.data].length) {
			this.#textNodes.push({ start, node: walker.currentNode });
		}
		this.#updateLayout();
	}

	select(range) {
		this.#selection = range;
		const origin = this.element.getBoundingClientRect();
		const rects = range ? this.getRects(range) : [];
		const highlights = createHighlights(rects, origin);
		for (const handle of this.handles) {
			handle.hidden = !rects.length;
			if (handle.hidden) continue;
			const isStart = handle.dataset.edge === "start";
			const offset = isStart ? range.start : range.end - 1;
			const rect = this.getRects({ start: offset, end: offset + 1 })[0] ?? rects[0];
			const isOnLeft = isStart !== this.#isEdgeRightToLeft(range, isStart);
			positionElement(handle, origin, isOnLeft ? rect.left : rect.right, rect.top);
			handle.style.height = `${rect.height}px`;
			handle.classList.toggle("left", isOnLeft);
		}
		this.selectionLayer.replaceChildren(...highlights);
	}

	highlightRanges(ranges) {
		const origin = this.element.getBoundingClientRect();
		const highlights = createHighlights(
			ranges.flatMap((range) => this.getRects(range)),
			origin,
		);
		this.element.querySelector(".editor-lit").replaceChildren(...highlights);
	}

	scrollToEdge(edge) {
		this.handles.find((handle) => handle.dataset.edge === edge).scrollIntoView({ block: "nearest" });
	}

	getRects({ start, end }) {
		const range = new Range();
		range.setStart(...this.#getDomPosition(start, (textNode) => textNode.start <= start));
		range.setEnd(...this.#getDomPosition(end, (textNode) => textNode.start < end));
		return [...range.getClientRects()].filter((rect) => rect.width);
	}

	// Returns {unit, distance} for the unit nearest to (x, y). Binary search finds the line.
	findNearestUnit(units, x, y) {
		const halfLineHeight = this.lineHeight / 2;
		const getOffsetY = (rect) => (rect.top + rect.bottom) / 2 - y;
		let [low, high] = [0, units.length - 1];
		while (low < high) {
			const middle = (low + high) >> 1;
			const rect = this.getRects(units[middle]).at(-1);
			if (rect && getOffsetY(rect) < -halfLineHeight) low = middle + 1;
			else high = middle;
		}
		let nearest = { unit: units[low], distance: Infinity };
		for (const unit of units.slice(low)) {
			const rects = this.getRects(unit);
			if (rects.length && getOffsetY(rects[0]) > halfLineHeight) break;
			for (const rect of rects.filter((candidate) => Math.abs(getOffsetY(candidate)) <= halfLineHeight)) {
				const distance = Math.max(rect.left - x, x - rect.right);
				if (distance < nearest.distance) nearest = { unit, distance };
			}
		}
		return nearest;
	}

	// Returns the unit below (`direction` 1) or above (-1) `fromRect`. Line spacing may vary.
	findUnitOnAdjacentLine(units, fromRect, direction) {
		const orderedUnits = direction > 0 ? units : units.toReversed();
		const rects = orderedUnits.map((unit) => this.getRects(unit)[0]);
		const nextRect = rects.find((rect) => rect && direction * (rect.top - fromRect.top) > fromRect.height);
		return nextRect
			? this.findNearestUnit(units, fromRect.left + fromRect.width / 2, nextRect.top + nextRect.height / 2).unit
			: orderedUnits.at(-1);
	}

	findSpanAt(x, y) {
		return document
			.elementsFromPoint(x, y)
			.map((element) => this.getSpanForElement(element))
			.find(Boolean);
	}

	getSpanForElement(element) {
		return this.getSpanForTag(element) ?? [...this.#marks].find(([, mark]) => mark === element)?.[0];
	}

	getSpanForTag(element) {
		return [...this.#marks.keys()][[...this.tagLayer.children].indexOf(element)];
	}

	destroy() {
		this.#resizeObserver.disconnect();
	}

	#getDomPosition(offset, predicate) {
		const { start, node } = this.#textNodes.findLast(predicate);
		return [node, this.#characters.slice(start, offset).join("").length];
	}

	// A span's direction can differ from its paragraph's, as with a Latin name in Arabic text.
	#isEdgeRightToLeft({ start, end }, isStart) {
		const probe = document.createElement("bdi");
		const letters = this.#characters.slice(start, end).filter((character) => /\p{L}/u.test(character));
		probe.textContent = letters.at(isStart ? 0 : -1) ?? "";
		return probe.matches(":dir(rtl)");
	}

	#updateLayout() {
		const marks = [...this.#marks.values()];
		const tags = marks.map((mark) => {
			const tag = document.createElement("span");
			tag.className = mark.className.replace("span", "tag");
			tag.style.cssText = mark.style.cssText;
			tag.textContent = mark.dataset.label;
			return tag;
		});
		this.tagLayer.replaceChildren(...tags);
		const positionTags = () => this.#positionTags(marks, tags);
		const tagsBySpan = new Map([...this.#marks.keys()].map((span, index) => [span, tags[index]]));
		if (this.overlay) this.overlay.updateLayout(this.#marks, tagsBySpan, positionTags);
		else positionTags();
		this.select(this.#selection);
	}

	// All measurements precede all style writes, so the browser computes the layout once.
	#positionTags(marks, tags) {
		const origin = this.element.getBoundingClientRect();
		const bounds = this.overlay ? this.textElement.getBoundingClientRect() : origin;
		const { isRightToLeft } = this;
		const rows = new Map();
		marks.forEach((mark, index) => {
			const rect = mark.getClientRects()[0];
			if (!rect) return;
			const { offsetWidth: width, offsetHeight: height } = tags[index];
			const isBelow = !this.overlay && mark.matches(".inner");
			const top = Math.round(isBelow ? rect.bottom - 2 : rect.top - height + 2);
			const left = isRightToLeft ? rect.right - width : rect.left;
			if (!rows.has(top)) rows.set(top, []);
			// If two spans share a start, the inner span's tag stays above its own text.
			rows.get(top).unshift({ tag: tags[index], left, width });
		});
		for (const [top, row] of rows) {
			for (const { tag, left } of separateTags(row, bounds)) positionElement(tag, origin, left, top);
		}
	}
}

function positionElement(element, origin, left, top) {
	element.style.left = `${left - origin.left}px`;
	element.style.top = `${top - origin.top}px`;
}

function createHighlights(rects, origin) {
	return mergeRects(rects).map(({ left, top, right, bottom }) => {
		const highlight = document.createElement("div");
		positionElement(highlight, origin, left, top);
		Object.assign(highlight.style, { width: `${right - left}px`, height: `${bottom - top}px` });
		return highlight;
	});
}

// Shifts the tags in `row` minimally so that they do not overlap or leave `bounds`.
function separateTags(row, bounds) {
	row.sort((a, b) => a.left - b.left);
	let limit = bounds.left;
	for (const item of row) {
		item.left = Math.max(item.left, limit);
		limit = item.left + item.width + TAG_GAP_PX;
	}
	limit = bounds.right;
	for (const item of row.toReversed()) {
		item.left = Math.max(bounds.left, Math.min(item.left, limit - item.width));
		limit = item.left - TAG_GAP_PX;
	}
	return row;
}

function mergeRects(rects) {
	const mergedRects = [];
	const compareLines = (a, b) => (Math.abs(a.top - b.top) > LINE_TOLERANCE_PX ? a.top - b.top : 0);
	const sortedRects = rects.toSorted((a, b) => compareLines(a, b) || a.left - b.left);
	for (const { left, top, right, bottom } of sortedRects) {
		const previous = mergedRects.at(-1);
		const isAdjacent = previous && !compareLines(previous, { top }) && left <= previous.right + 1;
		if (isAdjacent) previous.right = Math.max(previous.right, right);
		else mergedRects.push({ left, top, right, bottom });
	}
	return mergedRects;
}
