// The worker's page: renders the session and maps shortcuts and buttons to its actions.

import { Editor } from "../editor/editor.js";
import { bindActionButtons, getShortcut } from "../editor/keyboard.js";
import { setLabelColor } from "../editor/render.js";
import { getJson } from "../lib/api.js";
import { Session } from "./session.js";
import { PrefixedStorage } from "./storage.js";
import { Timer } from "./timer.js";

const ACTIONS_BY_SHORTCUT = {
	Enter: "submit",
	KeyS: "skip",
	KeyB: "back",
	KeyU: "neighbours",
	KeyH: "guide",
	"Shift+Slash": "guide",
};
const POLL_INTERVALS_MS = { pretagging: 3000, loading: 3000, other: 15_000 };
const DOUBLE_CLICK_MS = 300;

const getElement = (id) => document.getElementById(id);
const getButton = (action) => document.querySelector(`#work [data-action=${action}]`);

const setup = JSON.parse(getElement("setup").textContent);
const relationsModule = setup.relationTypes.length ? await import("../relations/plugin.js") : null;
const preferences = new PrefixedStorage("spanmill:preference");
const timer = new Timer();
const session = new Session(setup, renderPage);
let translationView; // created when a leased assignment first needs it
let translationViewPromise;
let dismissedKeys = []; // unsent dismissals for the displayed assignment
const editor = new Editor(getElement("editor"), {
	labels: setup.labels,
	toolbarContainer: getElement("toolbar"),
	createRelationsPlugin: relationsModule?.createPluginFactory(setup.relationTypes),
	onChange: handleEdit,
	onSelect: () => translationView?.refresh(),
});
let displayedAssignment = null;
let displayTime = 0;
let pollTimer;
let hasHistoryError = false;

const actions = {
	submit: () => displayedAssignment && session.submit(editor.annotations, timer.getSeconds(), dismissedKeys),
	skip: () => displayedAssignment && session.skip(),
	back: () =>
		session.goBack().catch(() => {
			hasHistoryError = true;
			renderPage();
		}),
	unskip: () => session.unskip(),
	retry: () => session.outbox.flush(),
	guide: () => preferences.set("guide", togglePanel("guide")),
	neighbours() {
		preferences.set("neighbours", togglePanel("neighbours"));
		loadNeighbours();
	},
};

function handleEdit() {
	session.saveDraft(editor.annotations, timer.getSeconds(), dismissedKeys);
	renderTranslation();
}

function loadTranslationView() {
	if (![session.currentAssignment, ...session.leases.assignments].some((assignment) => assignment?.comparison)) return;
	const setDismissedKeys = (keys) => {
		dismissedKeys = keys;
		handleEdit();
	};
	const createView = ({ TranslationView }) => {
		translationView = new TranslationView(getElement("comparison").lastElementChild, {
			labels: setup.labels,
			onDismiss: (keys) => setDismissedKeys([...dismissedKeys, ...keys]),
			onRestore: () => setDismissedKeys([]),
		});
		if (displayedAssignment) renderTranslation();
	};
	// If the import fails, the translation is displayed as plain text.
	return (translationViewPromise ??= import("../editor/translation.js").then(createView, () => {}));
}

function renderTranslation() {
	const { translation, comparison } = displayedAssignment;
	const hasLinks = Boolean(translation && comparison && translationView);
	setSlotText("translation", hasLinks ? null : translation?.text, translation?.language);
	getElement("comparison").hidden = !hasLinks;
	if (!hasLinks) return;
	const allDismissedKeys = [...comparison.dismissed, ...(displayedAssignment.dismissed ?? []), ...dismissedKeys];
	const sentence = {
		...displayedAssignment,
		spans: editor.spans,
		comparison: { ...comparison, dismissed: allDismissedKeys },
	};
	translationView.render({ sentence, editor, restorableKeys: dismissedKeys });
}

function renderPage() {
	const { currentAssignment, leases, outbox } = session;
	loadTranslationView();
	if (currentAssignment !== displayedAssignment) renderAssignment(currentAssignment);
	const { lastError, pendingEntries, rejectedEntries } = outbox;
	// Signing in from another tab invalidates this page's CSRF token.
	const isSignedOut = lastError?.status === 401 || Boolean(lastError?.message.startsWith("CSRF"));

	setSlotText("answered", formatProgress(leases));
	setSlotText("skipped", leases.skipped || null);
	setSlotText("unsent", (lastError && pendingEntries.length) || null);
	setSlotText("remark", session.notice);
	setSlotText("failure", lastError && !isSignedOut ? lastError.message : null);
	getElement("unreachable").hidden = Boolean(lastError?.message);
	getElement("signed-out").hidden = !isSignedOut;
	getElement("back-failed").hidden = !hasHistoryError || Boolean(lastError);
	getElement("refused-next").hidden = rejectedEntries.every(
		(entry) => entry.assignment.ticket === displayedAssignment?.ticket,
	);
	getElement("work").classList.toggle("looking-back", session.isRevisiting);
	getButton("back").disabled = !session.canGoBack;
	getButton("submit").disabled = getButton("skip").disabled = getElement("toolbar").inert = !currentAssignment;

	const waitReason = lastError ? "offline" : pendingEntries.length ? "loading" : (leases.waiting ?? "loading");
	for (const stateElement of getElement("waiting").children) {
		stateElement.hidden = Boolean(currentAssignment) || stateElement.dataset.state !== waitReason;
	}
	if (waitReason === "onboarding" && !currentAssignment) location.assign(getElement("onboarding").href);
	clearTimeout(pollTimer);
	if (!currentAssignment && !lastError && !outbox.isSending && !document.hidden) {
		pollTimer = setTimeout(() => outbox.requestLeases(), POLL_INTERVALS_MS[waitReason] ?? POLL_INTERVALS_MS.other);
	}
}

function formatProgress({ answered, allowance: answerLimit }) {
	const count = answered - setup.answeredBefore;
	if (answerLimit == null) return count;
	const { outOf: template } = getElement("answered").dataset;
	return template.replace("{count}", count).replace("{total}", answerLimit - setup.answeredBefore);
}

function renderRulings({ rulings = [], language }) {
	const rows = rulings.map(({ text, label, note }) => {
		const row = getElement("ruling").content.cloneNode(true);
		const [textElement, labelElement, noLabelElement, noteElement] = row.firstElementChild.children;
		Object.assign(textElement, { textContent: text, lang: language });
		labelElement.textContent = label;
		setLabelColor(
			labelElement,
			setup.labels.find(({ name }) => name === label),
		);
		(label ? noLabelElement : labelElement).remove();
		noteElement.textContent = note;
		return row;
	});
	getElement("rulings")
		.querySelector("ul")
		.replaceChildren(...rows);
	getElement("rulings").hidden = !rows.length;
}

function renderAssignment(assignment) {
	displayedAssignment = assignment;
	displayTime = performance.now();
	hasHistoryError = false;
	translationView?.clear();
	getElement("sentence").hidden = !assignment;
	if (!assignment) return editor.load({ text: "", tokens: [], spans: [] });
	const { draft } = session;
	const { comment, refusal: errorMessage } = assignment;
	dismissedKeys = draft?.dismissed ?? [];
	setSlotText("sent-back", comment);
	setSlotText("refusal", errorMessage);
	renderRulings(assignment);
	const { spans, relations } = draft ?? assignment;
	editor.load({ ...assignment, spans, relations: assignment.relations && (relations ?? []) });
	renderTranslation();
	editor.focus();
	getElement("stage").scrollTop = 0;
	timer.restart(draft?.seconds);
	loadNeighbours();
}

// Writes `value` to the [data-slot] of element `id`. Hides the element if `value` is nullish.
function setSlotText(id, value, language) {
	const slot = getElement(id).querySelector("[data-slot]");
	const text = String(value ?? "");
	getElement(id).hidden = value == null;
	if (slot.textContent !== text) slot.textContent = text; // avoids a repeated screen reader announcement
	if (language) slot.lang = language;
}

function togglePanel(id, isOpen = getElement(id).hidden) {
	getElement(id).hidden = !isOpen;
	getButton(id).setAttribute("aria-expanded", isOpen);
	return isOpen;
}

async function loadNeighbours() {
	const assignment = displayedAssignment;
	if (!assignment || getElement("neighbours").hidden) return;
	const renderNeighbours = (state, neighbours = {}) => {
		for (const side of ["before", "after"]) {
			setSlotText(side, neighbours[side]?.join("\n") || null, assignment.language);
		}
		getElement("no-neighbours").hidden = state !== "none";
		getElement("neighbours-failed").hidden = state !== "failed";
	};
	renderNeighbours("loading");
	const url = `${setup.api}assignments/${assignment.ticket}/neighbours/`;
	const neighbours = await getJson(url).catch(() => null);
	if (assignment !== displayedAssignment) return;
	if (!neighbours) renderNeighbours("failed");
	else renderNeighbours(neighbours.before.length + neighbours.after.length ? "found" : "none", neighbours);
}

document.addEventListener("keydown", (event) => {
	if (displayedAssignment && (editor.handleKey(event) || (!editor.spansFixed && translationView?.handleKey(event)))) {
		return;
	}
	const action = ACTIONS_BY_SHORTCUT[getShortcut(event)];
	if (!action) return;
	event.preventDefault();
	if (!event.repeat) actions[action]();
});
for (const containerId of ["actions", "notices", "waiting"]) {
	bindActionButtons(getElement(containerId), (action, { detail }) => {
		const isDoubleClick = detail > 1 && performance.now() - displayTime < DOUBLE_CLICK_MS;
		if (!isDoubleClick || action === "back") actions[action]();
		editor.focus();
	});
}
// Leases may have expired while the tab was hidden.
document.addEventListener("visibilitychange", () => document.hidden || session.outbox.requestLeases());

// The guide is a sidebar on wide screens. On narrow ones it covers the sentence, so it starts closed.
togglePanel("guide", matchMedia("(min-width: 64rem)").matches && (preferences.get("guide") ?? true));
togglePanel("neighbours", preferences.get("neighbours") ?? false);
if (session.currentAssignment?.comparison) await loadTranslationView();
getElement("work").hidden = false;
renderPage();
session.outbox.flush();
