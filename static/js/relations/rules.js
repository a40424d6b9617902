// Pure functions on relations. Here `head` and `tail` are span objects; in the API they are
// indexes.

import { hasSameOffsets, overlaps } from "../editor/spans.js";

// Returns `relation` with its endpoint indexes replaced by elements of `spans`.
export const resolveEndpoints = (relation, spans) => ({
	...relation,
	head: spans[relation.head],
	tail: spans[relation.tail],
});

// Returns `relation` with its endpoints replaced by their indexes in `spans`.
export const indexEndpoints = (relation, spans) => ({
	...relation,
	head: spans.indexOf(relation.head),
	tail: spans.indexOf(relation.tail),
});

// Returns `relation` with its head and tail swapped.
export const reverseRelation = (relation) => ({ ...relation, head: relation.tail, tail: relation.head });

// Returns whether relations `a` and `b` have the same endpoint offsets and label.
export const isSameRelation = (a, b) =>
	hasSameOffsets(a.head, b.head) && hasSameOffsets(a.tail, b.tail) && a.label === b.label;

// Returns a relation's `label`, followed by "DIFF" if it has a `diff` flag.
export const formatRelationLabel = ({ label, diff }) => [label, diff && "DIFF"].filter(Boolean).join(" · ");

// Returns whether a type's `heads` and `tails` allow the labels of `head` and `tail`. Mirrors the
// check of RelationType in annotation/core/scheme.py.
export function allowsEndpoints({ heads, tails }, { head, tail }) {
	const hasAllowedLabel = ({ label }, allowedLabels) =>
		!label || !allowedLabels.length || allowedLabels.includes(label);
	return hasAllowedLabel(head, heads) && hasAllowedLabel(tail, tails);
}

// Returns whether the type of `relation`, looked up in `types`, disallows its endpoint labels.
export const violatesType = (relation, types) =>
	types.some((type) => type.name === relation.label && !allowsEndpoints(type, relation));

// Returns the `types` that allow `pair`, followed by those that allow it only reversed.
export function getTypeOptions(pair, types) {
	const reversedTypes = types.filter(
		(type) => !allowsEndpoints(type, pair) && allowsEndpoints(type, reverseRelation(pair)),
	);
	return [
		...types.filter((type) => allowsEndpoints(type, pair)).map((type) => ({ type, ...pair })),
		...reversedTypes.map((type) => ({ type, ...reverseRelation(pair), isReversed: true })),
	];
}

// Returns `relations` remapped from `oldSpans` to `newSpans`. The relations of a span that was
// resized, relabelled or replaced move to its replacement. Those of a span that was deleted, or
// displaced by an adjacent span, are removed.
export function remapRelations(relations, oldSpans, newSpans) {
	const removedSpans = oldSpans.filter((span) => !newSpans.includes(span));
	const addedSpans = newSpans.filter((span) => !oldSpans.includes(span));
	const isReplacement = (addedSpan, span) =>
		overlaps(addedSpan, span) &&
		(addedSpan.label === span.label ||
			removedSpans.filter((removedSpan) => overlaps(removedSpan, addedSpan)).length === 1);
	const remapSpan = (span) =>
		removedSpans.includes(span) ? addedSpans.find((addedSpan) => isReplacement(addedSpan, span)) : span;
	return relations
		.map((relation) => ({ ...relation, head: remapSpan(relation.head), tail: remapSpan(relation.tail) }))
		.filter(({ head, tail }) => head && tail && head !== tail)
		.filter((relation, index, remapped) => remapped.findIndex((other) => isSameRelation(other, relation)) === index);
}

// Returns `relations` sorted by the offsets of their endpoints.
export function sortRelations(relations) {
	const getMinStart = ({ head, tail }) => Math.min(head.start, tail.start);
	const getMaxStart = ({ head, tail }) => Math.max(head.start, tail.start);
	return relations.toSorted((a, b) => getMinStart(a) - getMinStart(b) || getMaxStart(a) - getMaxStart(b));
}
