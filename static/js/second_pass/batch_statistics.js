// Formats a batch's review statistics.

import { createElement, formatCount } from "../lib/dom.js";

// Returns the nodes that describe a statistics response: the sentences still to check (`due`) and
// the upper bound on the remaining errors (`most_errors`, `percent`).
export function formatBatchStatistics({
	size: batchSize,
	due: pendingIds,
	unchecked: uncheckedCount,
	sampled: sampleSize,
	faulty: errorCount,
	found_elsewhere: outsideSampleErrorCount,
	most_errors: maxErrorCount,
	percent: maxErrorPercent,
}) {
	const createStrong = (text) => createElement("strong", "", text);
	if (!batchSize) return ["No sentence is left in this batch."];
	if (!uncheckedCount) return [createStrong("Every sentence has been checked.")];
	const pendingNodes = pendingIds.length
		? [createStrong(`${formatCount(pendingIds.length, "sentence")} to check. `)]
		: [];
	if (uncheckedCount === pendingIds.length) return pendingNodes;
	const outsideSampleText = outsideSampleErrorCount ? `, and ${outsideSampleErrorCount} outside it` : "";
	return [
		...pendingNodes,
		pendingIds.length ? `If ${pendingIds.length === 1 ? "it is" : "they are"} right, ` : "With 95% confidence, ",
		createStrong(`at most ${maxErrorPercent}`),
		` of the batch (${maxErrorCount} of ${batchSize}) still has an error. `,
		createElement(
			"span",
			"muted",
			`${formatCount(errorCount, "error")} in the sample of ${sampleSize}${outsideSampleText}.`,
		),
	];
}
