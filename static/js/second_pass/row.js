// One sentence in a manager's list: renders it and saves the manager's edits and decisions.

import { Editor } from "../editor/editor.js";
import { renderSpans } from "../editor/render.js";
import { TranslationView } from "../editor/translation.js";
import { getJson, postJson, requestJson } from "../lib/api.js";
import { createElement, formatError } from "../lib/dom.js";
import { promptForComment } from "./comment_dialog.js";
import { fetchContextAndHistory } from "./history.js";
import { createProposalItems, getFlags, getSpanClassName, isSameSpan } from "./proposals.js";

const SAVE_DELAY_MS = 500;
const RETRY_DELAY_MS = 3000;
const BADGES_BY_STATE = {
	new: ["New"],
	set_aside: ["Set aside"],
	screening: ["In screening"],
	ready: ["With the workers"],
	answered: ["Answered"],
	approved: ["Approved", "ok"],
	excluded: ["Excluded", "danger"],
};

export class SentenceRow {
	editor = null;
	// Whether the displayed spans or relations differ from those on the server.
	hasUnsavedChanges = false;
	#options;
	#marks;
	#relations; // undefined unless the project has relation types
	#translationView;
	#saveTimer;
	#requestQueue = Promise.resolve();
	#isCheckInFlight = false;

	actions = {
		use: (span) => this.editor.add(span, { nest: false }),
		drop: (span) => this.#replaceSpan(span),
		keep: (span) => this.#replaceSpan(span, { ...span, kept: true }),
		settle: ({ start, end, label }) =>
			label ? this.editor.add({ start, end, label }) : this.editor.select({ start, end, label }),
		editRelation: (_, button) => this.#relations.handleButtonClick(button, this.editor),
		approve: () => this.#submitDecision("approve"),
		reopen: () => this.#submitDecision("reopen"),
		restore: () => this.#submitDecision("restore"),
		makeGold: () => this.#submitDecision("make-gold"),
		retireGold: () => this.#submitDecision("retire-gold"),
		sendBack: () => this.#submitDecisionWithComment("send-back", "Send back", "What should change?", true),
		exclude: () => this.#submitDecisionWithComment("exclude", "Exclude", "Why? (optional)", false),
		history: () => this.#toggleHistory(),
	};

	// `options` is {apiUrl, labels, createRelations(), toolbar, canCheck, onChange()}.
	constructor(sentence, options) {
		const template = document.getElementById("sheet-template").content.firstElementChild;
		this.element = document.importNode(template, true);
		this.sentence = sentence;
		this.#options = options;
		this.#relations = options.createRelations();
		this.#relations?.loadProposals(sentence);
		this.#render();
	}

	get isEditable() {
		return ["answered", "approved"].includes(this.sentence.state);
	}

	get needsCheck() {
		const { state, checked } = this.sentence;
		return state === "answered" && !checked && !this.hasUnsavedChanges && !this.#isCheckInFlight;
	}

	// Activates the row, and selects the span or relation that the `target` element displays.
	open(target) {
		const clickedSpan = [...this.#marks].find(([, mark]) => mark === target)?.[0];
		this.element.classList.add("active");
		this.#remountEditor();
		if (clickedSpan) this.editor?.select(clickedSpan);
		else if (this.editor) this.#relations?.selectClicked(target, this.editor);
		this.focus();
	}

	handleKey(event) {
		return this.editor?.handleKey(event) || this.#translationView?.handleKey(event);
	}

	focus() {
		(this.editor ?? this.element).focus({ preventScroll: true });
	}

	// Marks the sentence as checked on the server. Saving an edit also does so.
	async check() {
		if (!this.needsCheck) return;
		this.#isCheckInFlight = true;
		await this.#enqueueRequest(async () => {
			const { id, version } = this.sentence;
			await postJson(`${this.#options.apiUrl}sentences/check/`, { versions: { [id]: version } });
			this.#showNotice("");
			this.markChecked(version);
			this.#options.onChange();
		});
		this.#isCheckInFlight = false;
	}

	markChecked(version) {
		if (version !== this.sentence.version) return;
		this.sentence = { ...this.sentence, checked: true };
		this.#render();
	}

	close() {
		this.element.classList.remove("active");
		this.#remountEditor();
		this.save();
	}

	setSentence(sentence, notice = "") {
		this.sentence = sentence;
		this.#relations?.loadProposals(sentence);
		this.hasUnsavedChanges = false;
		this.#showNotice(notice);
		this.#getElement("history").hidden = true;
		this.#remountEditor();
		this.#options.onChange();
	}

	// Saves any edits. Resolves to whether the request succeeded or was unnecessary.
	save() {
		clearTimeout(this.#saveTimer);
		return this.#enqueueRequest(async () => {
			if (!this.hasUnsavedChanges) return;
			const { spans, relations, version } = this.sentence;
			const savedSentence = await requestJson("PUT", this.#url, { spans, relations, version });
			this.hasUnsavedChanges = this.sentence.spans !== spans;
			this.sentence = { ...savedSentence, spans: this.sentence.spans, relations: this.sentence.relations };
			this.#relations?.loadProposals(savedSentence);
			this.#showNotice("");
			this.#render();
			this.#options.onChange();
		});
	}

	get #url() {
		return `${this.#options.apiUrl}sentences/${this.sentence.id}/`;
	}

	#getElement(name) {
		return this.element.querySelector(`.sheet-${name}`);
	}

	#showNotice(notice) {
		Object.assign(this.#getElement("notice"), { textContent: notice, hidden: !notice });
	}

	#remountEditor() {
		this.#translationView?.clear();
		this.editor?.destroy();
		this.editor = null;
		if (this.isEditable && this.element.classList.contains("active")) {
			this.editor = new Editor(this.#getElement("editor"), {
				labels: this.#options.labels,
				toolbarContainer: this.#options.toolbar,
				canKeep: true,
				createRelationsPlugin: this.#relations?.createRelationsPlugin,
				getClassName: this.#getClassName,
				onChange: () => this.#handleEdit(),
				onSelect: () => this.#translationView?.refresh(),
			});
			this.editor.load(this.sentence);
		}
		this.#render();
	}

	#render() {
		const { sentence } = this;
		const { labels } = this.#options;
		const flags = getFlags(sentence, this.#relations?.proposals);
		const badges = [
			BADGES_BY_STATE[sentence.state],
			sentence.state === "answered" && sentence.checked && ["Checked", "ok"],
			sentence.seen === false && ["Not seen by a manager"],
			sentence.gold && ["Gold", "warn"],
			flags.hasOpenDiff && ["DIFF", "danger"],
			flags.hasKeptDiff && ["DIFF kept", "warn"],
			flags.isDisputed && ["Workers differ", "warn"],
			flags.isChanged && ["Pre-tags changed"],
			sentence.corrected && ["Corrected by a manager"],
		].filter(Boolean);
		this.element.dataset.state = sentence.state;
		this.#getElement("number").textContent = `#${sentence.id}`;
		this.#getElement("flags").replaceChildren(
			...badges.map(([text, variant = ""]) => createElement("span", `badge ${variant}`, text)),
		);
		const reasons = sentence.state === "answered" ? sentence.risk_reasons : [];
		this.#getElement("risk").replaceChildren(
			...reasons.map((reason) => createElement("li", "", createElement("bdi", "", reason))),
		);
		this.#getElement("workers").textContent = sentence.answers.map(({ worker }) => worker).join(", ");
		this.#renderText();
		this.#renderTranslation();
		const proposals = [
			createProposalItems(sentence, labels, this.isEditable),
			this.#relations?.createProposalItems(sentence, this.isEditable) ?? [],
		];
		this.element.querySelector(".proposals").replaceChildren(...proposals.flat());
		const hiddenActions = {
			next: !this.#options.canCheck,
			makeGold: sentence.gold || flags.hasOpenDiff || flags.hasKeptDiff,
			retireGold: !sentence.gold,
		};
		for (const button of this.element.querySelectorAll("[data-states]")) {
			button.hidden =
				!button.dataset.states.split(" ").includes(sentence.state) || Boolean(hiddenActions[button.dataset.action]);
		}
	}

	#getClassName = (annotation) =>
		"head" in annotation
			? this.#relations.getClassName(annotation, this.sentence)
			: getSpanClassName(annotation, this.sentence);

	#renderText() {
		const { sentence, editor } = this;
		const hasArcs = Boolean(this.#relations && sentence.relations?.length);
		this.#marks = renderSpans(this.#getElement("text"), sentence, this.#options.labels, this.#getClassName);
		this.#getElement("text").hidden = Boolean(editor) || hasArcs;
		this.#getElement("diagram").hidden = Boolean(editor) || !hasArcs;
		if (hasArcs && !editor) this.#relations.render(this.#getElement("diagram"), sentence, this.#getClassName);
	}

	#renderTranslation() {
		const { sentence, editor } = this;
		const { text = "", language = "" } = sentence.translation ?? {};
		const hasLinks = Boolean(text && sentence.comparison);
		Object.assign(this.#getElement("translation"), {
			textContent: hasLinks ? "" : text,
			lang: language,
			hidden: hasLinks || !text,
		});
		this.#getElement("comparison").hidden = !hasLinks;
		if (!hasLinks) return;
		this.#translationView ??= new TranslationView(this.#getElement("comparison"), {
			labels: this.#options.labels,
			onDismiss: (checks) => this.#updateDismissals({ checks }),
			onRestore: (checks) => this.#updateDismissals({ checks, undo: true }),
		});
		this.#translationView.render({ sentence, editor, restorableKeys: sentence.comparison.dismissed });
	}

	async #updateDismissals(body) {
		if (!(await this.save())) return;
		await this.#enqueueRequest(async () => {
			const { comparison, risk_reasons: riskReasons } = await postJson(`${this.#url}dismiss/`, body);
			this.sentence = { ...this.sentence, comparison, risk_reasons: riskReasons };
			this.#render();
		});
	}

	#handleEdit() {
		this.sentence = { ...this.sentence, ...this.editor.annotations };
		this.hasUnsavedChanges = true;
		this.#render();
		this.#scheduleSave(SAVE_DELAY_MS);
	}

	#scheduleSave(delay) {
		clearTimeout(this.#saveTimer);
		this.#saveTimer = setTimeout(() => this.save(), delay);
	}

	#replaceSpan(span, ...replacements) {
		this.editor.applyEdit([...this.editor.spans.filter((candidate) => !isSameSpan(candidate, span)), ...replacements]);
	}

	// Requests run sequentially, because each needs the version from the previous response.
	#enqueueRequest(task) {
		const runTask = () =>
			task().then(
				() => true,
				(error) => this.#handleRequestError(error),
			);
		return (this.#requestQueue = this.#requestQueue.then(runTask));
	}

	async #handleRequestError(error) {
		const latest = error.status === 409 && (await getJson(this.#url).catch(() => null));
		if (latest) {
			this.setSentence(latest, "Not saved: someone else changed this sentence first. This is their version.");
		} else {
			this.#showNotice(`Not saved. ${formatError(error)}`);
			if (this.hasUnsavedChanges && error.status !== 400) this.#scheduleSave(RETRY_DELAY_MS);
		}
		return false;
	}

	async #submitDecision(action, extraFields = {}) {
		if (!(await this.save())) return;
		await this.#enqueueRequest(async () => {
			const versions = { [this.sentence.id]: this.sentence.version };
			const [sentence] = await postJson(`${this.#options.apiUrl}sentences/${action}/`, { versions, ...extraFields });
			this.setSentence(sentence);
		});
	}

	async #submitDecisionWithComment(action, title, prompt, required) {
		const comment = await promptForComment({ title, prompt, required, description: this.sentence.text });
		if (comment !== null) await this.#submitDecision(action, { comment });
	}

	async #toggleHistory() {
		const panel = this.#getElement("history");
		panel.hidden = !panel.hidden;
		if (panel.hidden) return;
		await this.save();
		const elementsPromise = fetchContextAndHistory(this.#url, this.sentence, this.#options.labels, this.#relations);
		panel.replaceChildren(...(await elementsPromise.catch((error) => [formatError(error)])));
	}
}
