// Selection by mouse, pen and touch.

import { contains, getOffsets, hasSameOffsets, mergeRanges } from "./spans.js";

const DRAG_THRESHOLD_PX = 6;
const MAX_CLICK_DISTANCE_PX = 24;

export function bindPointerEvents(editor, textView) {
	const { element } = textView;
	let gesture = null;

	const findUnitAt = (event, offsetY = 0) =>
		textView.findNearestUnit(editor.getUnits(event.altKey), event.clientX, event.clientY - offsetY);

	element.addEventListener("pointerdown", (event) => {
		if (event.button || !event.isPrimary || !editor.getUnits().length) return;
		const tagSpan = textView.getSpanForTag(event.target);
		if (tagSpan) return editor.select(tagSpan);
		const { edge } = event.target.dataset;
		// A handle is dragged above or below its line; offsetY maps the pointer back to the line.
		const { top, height } = event.target.getBoundingClientRect();
		const offsetY = edge ? event.clientY - top - height / 2 : 0;
		gesture = { edge, offsetY, x: event.clientX, y: event.clientY, ...findUnitAt(event) };
		element.setPointerCapture(event.pointerId);
	});

	element.addEventListener("pointermove", (event) => {
		if (!gesture || !event.isPrimary) return;
		const { edge, offsetY, x, y, range } = gesture;
		const [deltaX, deltaY] = [Math.abs(event.clientX - x), Math.abs(event.clientY - y)];
		const isScrolling = event.pointerType === "touch" && !edge && deltaY > deltaX;
		if (!range && (isScrolling || Math.hypot(deltaX, deltaY) < DRAG_THRESHOLD_PX)) return;
		const { unit } = findUnitAt(event, offsetY);
		const nextRange = edge ? { ...editor.selection, [edge]: unit[edge] } : mergeRanges(gesture.unit, unit);
		if (nextRange.start < nextRange.end) textView.select((gesture.range = getOffsets(nextRange)));
	});

	// Otherwise the browser treats a fast drag as a fling, and consumes the next tap to stop it.
	element.addEventListener("touchmove", (event) => {
		if (gesture?.range && event.cancelable) event.preventDefault();
	});

	element.addEventListener("pointerup", (event) => {
		if (!gesture || !event.isPrimary) return;
		const { edge, range, unit, distance } = gesture;
		gesture = null;
		if (range && edge) editor.resize(range);
		else if (range && !hasSameOffsets(range, unit)) editor.select(range);
		else if (range) editor.select(editor.spans.find((span) => hasSameOffsets(span, unit)) ?? unit);
		else if (distance > MAX_CLICK_DISTANCE_PX) editor.select(null);
		else selectClickedUnit(editor, unit, event);
	});

	element.addEventListener("pointercancel", () => {
		gesture = null;
		textView.select(editor.selection);
	});
}

function selectClickedUnit(editor, unit, event) {
	const { selection, selectedSpan } = editor;
	if (selection && event.shiftKey) {
		const isNearStart = unit.start + unit.end < selection.start + selection.end;
		const edge = isNearStart ? "start" : "end";
		return editor.resize({ ...getOffsets(selection), [edge]: unit[edge] });
	}
	// The first click in a span selects the span; the second selects the token, for a nested span.
	const span = editor.spans.findLast((candidate) => contains(candidate, unit));
	if (span && !event.altKey && (span !== selectedSpan || hasSameOffsets(span, unit))) {
		return editor.select(span);
	}
	const isTapWithSelection = event.pointerType === "touch" && selection && !selectedSpan;
	const extendsSelection =
		isTapWithSelection && [-1, 1].some((direction) => editor.getAdjacentUnit(direction, selection) === unit);
	editor.select(extendsSelection ? mergeRanges(selection, unit) : unit);
}
