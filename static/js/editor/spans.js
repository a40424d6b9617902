// Pure functions on spans and {start, end} ranges. Offsets count code points.

export const hasSameOffsets = (a, b) => a.start === b.start && a.end === b.end;

export const overlaps = (a, b) => a.start < b.end && b.start < a.end;

export const contains = (a, b) => a.start <= b.start && b.end <= a.end;
// Returns whether spans `a` and `b` cannot coexist: they cross or have the same offsets.
export const conflictsWith = (a, b) => overlaps(a, b) && contains(a, b) === contains(b, a);

export const getOffsets = ({ start, end }) => ({ start, end });

export const mergeRanges = (a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) });

export const sortSpans = (spans) => spans.toSorted((a, b) => a.start - b.start || b.end - a.end);

// Removes conflicting spans and, unless `nest`, overlapping spans with the same label.
export function insertSpan(spans, span, nest = true) {
	const isSameLabelOverlap = (other) => !nest && other.label === span.label && overlaps(other, span);
	return sortSpans([...spans.filter((other) => !conflictsWith(other, span) && !isSameLabelOverlap(other)), span]);
}

export function splitGraphemes(text) {
	const units = [];
	let start = 0;
	for (const { segment } of new Intl.Segmenter().segment(text)) {
		const end = start + [...segment].length;
		if (!/\p{White_Space}/u.test(segment)) units.push({ start, end });
		start = end;
	}
	return units;
}

// Moves the "start" or "end" `edge` by one unit. Returns null if it cannot move.
export function moveEdge(range, edge, direction, units) {
	const unit =
		direction > 0
			? units.find((candidate) => candidate[edge] > range[edge])
			: units.findLast((candidate) => candidate[edge] < range[edge]);
	const movedRange = unit && { ...getOffsets(range), [edge]: unit[edge] };
	return movedRange && movedRange.start < movedRange.end ? movedRange : null;
}

export function createBoundaryCheck(units) {
	const starts = new Set(units.map((unit) => unit.start));
	const ends = new Set(units.map((unit) => unit.end));
	return (range) => starts.has(range.start) && ends.has(range.end);
}

// Skips occurrences that are not on unit boundaries or overlap a longer or flagged span.
export function labelOccurrences(spans, span, characters, units) {
	const spanCharacters = characters.slice(span.start, span.end);
	const isOnUnitBoundaries = createBoundaryCheck(units);
	let result = spans;
	for (const { start } of units) {
		const occurrence = { ...span, start, end: start + spanCharacters.length };
		if (
			!isOnUnitBoundaries(occurrence) ||
			spanCharacters.some((character, index) => characters[start + index] !== character)
		) {
			continue;
		}
		const overlappingSpans = result.filter((other) => overlaps(other, occurrence));
		const isReplaceable = (other) => contains(occurrence, other) && !other.diff;
		const isAlreadyLabelled = (other) => hasSameOffsets(other, occurrence) && other.label === span.label && !span.diff;
		if (overlappingSpans.every(isReplaceable) && !overlappingSpans.some(isAlreadyLabelled)) {
			result = insertSpan(result, occurrence, false);
		}
	}
	return result;
}
