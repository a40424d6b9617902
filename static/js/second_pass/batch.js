// The batch page: check the high-risk and sampled sentences, then approve or send back the batch.

import { getJson, postJson } from "../lib/api.js";
import { formatCount, formatError } from "../lib/dom.js";
import { formatBatchStatistics } from "./batch_statistics.js";
import { promptForComment } from "./comment_dialog.js";
import { getElement, SentenceList, setup } from "./list.js";

const { api: apiUrl, batch: batchId, status, parts: idsBySection } = setup;
const batchUrl = `${apiUrl}batches/${batchId}/`;
const list = new SentenceList({ onChange: refreshStatistics, canCheck: true });
const initialSentences = new Map(setup.sentences.map((sentence) => [sentence.id, sentence]));
const othersSection = getElement("others");
let { standing: statistics } = setup;
let latestRequestId = 0;

const getSentence = (id) => list.findRow(id)?.sentence ?? initialSentences.get(id);
const getUndecided = (ids = [...initialSentences.keys()]) =>
	ids.map(getSentence).filter(({ state }) => state === "answered");
const getUnchecked = (ids) => getUndecided(ids).filter(({ checked }) => !checked);
const getVersions = (sentences) => Object.fromEntries(sentences.map(({ id, version }) => [id, version]));
const findFirstPendingRow = () => list.rows.find((row) => row.needsCheck && statistics.due.includes(row.sentence.id));

Object.assign(list.actions, {
	next: checkAndAdvance,
	readThese: (button) => runBatchAction(() => checkSentences(idsBySection[button.value])),
	approveBatch: () => runBatchAction(approveBatch),
	sendBackRest: () => runBatchAction(sendBackUnchecked),
	reopenBatch: () => runBatchAction(() => submitDecision("reopen")),
	makeBatchGold: () => runBatchAction(() => submitDecision("make-gold")),
});

function renderSection(section) {
	const element = document.querySelector(`.sheets[data-part="${section}"]`);
	if (element && !element.children.length) list.appendRows(element, idsBySection[section].map(getSentence));
}

function expandOthers() {
	renderSection("others");
	if (othersSection) othersSection.open = true;
}

function checkAndAdvance() {
	list.activeRow?.check();
	if (!list.moveActiveRow(1)) focusNextPending();
}

function focusNextPending() {
	const row = findFirstPendingRow();
	if (row) list.focusRow(row);
	else document.querySelector("#dock .primary")?.focus();
}

async function checkSentences(ids) {
	const sentences = getUnchecked(ids);
	if (!sentences.length) return;
	for (const sentence of await postJson(`${apiUrl}sentences/check/`, { versions: getVersions(sentences) })) {
		list.findRow(sentence.id).markChecked(sentence.version);
	}
	await refreshStatistics();
	focusNextPending();
}

async function approveBatch() {
	if (!getUndecided().length) return location.reload();
	const { due: pendingIds } = await getJson(`${batchUrl}standing/`);
	if (!pendingIds.length) return submitDecision("approve", { versions: getVersions(getUndecided()), by_sample: true });
	await reloadChangedSentences();
	focusNextPending();
	showError(`${formatCount(pendingIds.length, "sentence")} must still be checked.`);
}

async function sendBackUnchecked() {
	const countText = formatCount(getUnchecked().length, "unchecked sentence");
	const description = `${countText} will go back to the workers. Those that you checked stay here, to be approved.`;
	const comment = await promptForComment({
		title: "Send back",
		prompt: "What should change?",
		required: true,
		description,
	});
	if (comment !== null) await submitDecision("send-back", { versions: getVersions(getUndecided()), comment });
}

async function submitDecision(action, body) {
	await postJson(`${batchUrl}${action}/`, body);
	location.reload();
}

// Saves every sentence, then runs `action` if all saves succeeded.
async function runBatchAction(action) {
	const saveResults = await Promise.all(list.rows.map((row) => row.save()));
	if (saveResults.includes(false)) return showError("A sentence was not saved, so nothing was done.");
	try {
		await action();
	} catch (error) {
		if (error.status === 409) await reloadChangedSentences();
		showError(formatError(error));
	}
}

async function reloadChangedSentences() {
	const latest = await getJson(batchUrl);
	if (latest.status !== status || latest.sentences.some(({ id }) => !initialSentences.has(id))) {
		return location.reload();
	}
	for (const sentence of latest.sentences.filter(({ id, version }) => version !== getSentence(id).version)) {
		if (idsBySection.others.includes(sentence.id)) expandOthers();
		list.findRow(sentence.id).setSentence(sentence, "This changed meanwhile.");
	}
	await refreshStatistics();
}

function showError(message) {
	Object.assign(getElement("trouble"), { textContent: message, hidden: false });
	document.querySelector(".sheet-notice:not([hidden])")?.scrollIntoView({ block: "center" });
}

async function refreshStatistics() {
	const requestId = ++latestRequestId;
	const latest = await getJson(`${batchUrl}standing/`).catch(() => null);
	if (requestId !== latestRequestId) return;
	if (!latest) {
		return getElement("standing").replaceChildren("The bound cannot be updated: the server does not answer.");
	}
	statistics = latest;
	renderStatistics();
}

function renderStatistics() {
	getElement("standing").replaceChildren(...formatBatchStatistics(statistics));
	if (status !== "open") return;
	getElement("send-back-rest").hidden = !getUnchecked().length;
	for (const button of document.querySelectorAll('[data-action="readThese"]')) {
		const ids = idsBySection[button.value];
		const uncheckedCount = getUnchecked(ids).length;
		button.disabled = !uncheckedCount;
		getElement(`done-${button.value}`).textContent = `${ids.length - uncheckedCount} of ${ids.length} checked`;
	}
}

renderSection("risky");
renderSection("sample");
othersSection?.addEventListener("toggle", () => renderSection("others"));
renderStatistics();
const firstPendingRow = findFirstPendingRow();
if (firstPendingRow && firstPendingRow === list.rows[0]) list.activate(firstPendingRow);
else if (firstPendingRow) list.focusRow(firstPendingRow);
