// Computes translation checks in the browser, so that hints update after each edit without a
// request. It mirrors the span pairing and check kinds of the server's translation checks; a test
// verifies that both give the same results.

import { contains, overlaps } from "./spans.js";

// Returns a link's source offsets (`here`) as {start, end}, or null if it is unaligned.
export const getSourceRange = ({ here: offsets }) => (offsets ? { start: offsets[0], end: offsets[1] } : null);

// Compares `spans` with the translation's `links`. A link is uncertain if it is unaligned or its
// confidence is below `sure`. Returns {spansByLink, checks}: a Map from each link to its paired
// span, and [{kind, key, link?, span?}].
export function compareSpans(spans, { links, sure: confidenceThreshold }) {
	const overlapsLink = (span, link) => Boolean(link.here) && overlaps(span, getSourceRange(link));
	const unpairedSpans = new Set(spans.filter((span) => !links.some((link) => overlapsLink(span, link))));
	const spansByLink = new Map();
	const checks = [];
	const addCheck = (kind, { start, end }, details) => checks.push({ kind, key: `${kind}:${start}-${end}`, ...details });

	for (const link of links) {
		const isUncertain = !link.here || (link.confidence ?? 0) < confidenceThreshold;
		const overlappingSpans = spans.filter((span) => overlapsLink(span, link));
		const sameLabelSpan = [...overlappingSpans, ...(isUncertain ? unpairedSpans : [])].find(
			({ label }) => label === link.there.label,
		);
		const span = sameLabelSpan ?? overlappingSpans[0];
		unpairedSpans.delete(sameLabelSpan);
		spansByLink.set(link, span);
		if (!span) addCheck(link.here && isUncertain ? "uncertain" : "missing_here", link.there, { link });
		else if (!sameLabelSpan && !span.diff) addCheck("different_label", link.there, { link, span });
	}
	for (const span of unpairedSpans) {
		const isNested = spans.some((other) => other !== span && contains(other, span));
		const containsPairedSpan = [...spansByLink.values()].some((other) => other && contains(span, other));
		if (!span.diff && !isNested && !containsPairedSpan) addCheck("missing_there", span, { span });
	}
	return { spansByLink, checks };
}
