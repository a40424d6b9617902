// The span editor. docs/development.md describes its options and what a page must include.
// Offsets count code points. A span is {start, end, label, diff?, comment?, kept?}.

import { getReasonNames, openDiffDialog } from "./diff_dialog.js";
import { bindActionButtons, getKeyCode, getShortcut } from "./keyboard.js";
import { bindPointerEvents } from "./pointer.js";
import {
	contains,
	createBoundaryCheck,
	getOffsets,
	hasSameOffsets,
	insertSpan,
	labelOccurrences,
	moveEdge,
	overlaps,
	sortSpans,
	splitGraphemes,
} from "./spans.js";
import { TextView } from "./text_view.js";
import { Toolbar } from "./toolbar.js";

const ACTIONS_BY_SHORTCUT = {
	ArrowLeft: "left",
	ArrowRight: "right",
	ArrowUp: "up",
	ArrowDown: "down",
	"Shift+ArrowLeft": "extendLeft",
	"Shift+ArrowRight": "extendRight",
	BracketLeft: "growStart",
	BracketRight: "shrinkStart",
	KeyJ: "nextSpan",
	KeyK: "previousSpan",
	KeyX: "remove",
	Delete: "remove",
	Backspace: "remove",
	KeyA: "everywhere",
	KeyC: "characters",
	KeyD: "diff",
	KeyZ: "undo",
	"Ctrl+KeyZ": "undo",
	"Shift+KeyZ": "redo",
	"Ctrl+Shift+KeyZ": "redo",
	"Ctrl+KeyY": "redo",
};

export class Editor {
	// Sorted by offset. An unedited span is the same object that was passed to load().
	spans = [];
	// Relations with span objects as endpoints, or null if only entities are annotated.
	relations = null;
	spansFixed = false;
	relationsPlugin;
	// An element of `spans`, a {start, end} range, or null.
	selection = null;
	#options;
	#elements;
	#textView;
	#toolbar;
	#dialog;
	#sentence;
	#characters;
	#tokens;
	#graphemes;
	#undoStack;
	#redoStack;
	#isCharacterMode = false;
	#isExtendingStart = false;

	#actions = {
		left: () => this.#moveCursor(-this.#rightDirection),
		right: () => this.#moveCursor(this.#rightDirection),
		up: () => this.#moveCursorByLine(-1),
		down: () => this.#moveCursorByLine(1),
		extendLeft: () => this.#extendSelection(-this.#rightDirection),
		extendRight: () => this.#extendSelection(this.#rightDirection),
		growStart: () => this.#moveSelectionEdge("start", -1),
		shrinkStart: () => this.#moveSelectionEdge("start", 1),
		shrinkEnd: () => this.#moveSelectionEdge("end", -1),
		growEnd: () => this.#moveSelectionEdge("end", 1),
		nextSpan: () => this.selectAdjacentSpan(1),
		previousSpan: () => this.selectAdjacentSpan(-1),
		label: (event) => this.applyLabel(event.target.closest("button").value, event.shiftKey),
		remove: () => this.remove(),
		everywhere: () => this.#labelAllOccurrences(),
		characters: () => {
			this.#isCharacterMode = !this.#isCharacterMode;
			this.select(this.selection);
		},
		diff: () => this.#editDiffFlag(),
		undo: () => this.#applyHistoryStep(this.#undoStack, this.#redoStack),
		redo: () => this.#applyHistoryStep(this.#redoStack, this.#undoStack),
	};

	constructor(element, options) {
		this.#options = options;
		const template = document.getElementById("editor-template").content;
		this.#elements = [...document.importNode(template, true).children];
		const [textViewElement, toolbar, dialog] = this.#elements;
		element.replaceChildren(textViewElement, dialog);
		(options.toolbarContainer ?? element).append(toolbar);
		dialog.querySelector(".editor-keep").hidden = !options.canKeep;
		this.#dialog = dialog;
		this.#textView = new TextView(textViewElement);
		this.#toolbar = new Toolbar(toolbar, options.labels, getReasonNames(dialog));
		bindPointerEvents(this, this.#textView);
		this.relationsPlugin = options.createRelationsPlugin?.(this, { ...options, toolbar, dialog });
		bindActionButtons(toolbar, (action, event) => {
			// Return focus to the text after a label; other buttons are often activated repeatedly.
			if (action === "label" || event.detail) this.focus();
			this.#runAction(action, event);
		});
		this.load({ text: "", tokens: [], spans: [] });
	}

	// Loads a sentence. `tokens` are [start, end] pairs; `relations` have indexes into `spans`.
	load({ text, tokens, spans, language = "", relations, spans_fixed: spansFixed }) {
		this.#dialog.close();
		this.#sentence = { text, language };
		this.#characters = [...text];
		this.#tokens = tokens.map(([start, end]) => ({ start, end }));
		this.#graphemes = null;
		this.#isCharacterMode = false;
		this.#undoStack = [];
		this.#redoStack = [];
		relations = (relations && this.relationsPlugin?.resolveEndpoints(relations, spans)) ?? null;
		this.spansFixed = Boolean(relations && spansFixed);
		this.#applyState({ spans: sortSpans(spans), relations, selection: null });
	}

	// {spans, relations} in the API's format.
	get annotations() {
		const { spans, relations } = this;
		return { spans, relations: relations && this.relationsPlugin.indexEndpoints(relations, spans) };
	}

	get textView() {
		return this.#textView;
	}

	get selectedSpan() {
		return this.spans.includes(this.selection) ? this.selection : null;
	}

	// Returns the ranges that a selection snaps to: tokens, or graphemes in character mode.
	getUnits(byCharacter = false) {
		if (!byCharacter && !this.#isCharacterMode) return this.#tokens;
		return (this.#graphemes ??= splitGraphemes(this.#sentence.text));
	}

	getAdjacentUnit(direction, range) {
		return direction > 0
			? this.getUnits().find((unit) => unit.end > range.end)
			: this.getUnits().findLast((unit) => unit.start < range.start);
	}

	select(range) {
		const isSpan = range && "label" in range;
		this.selection = (isSpan && this.spans.find((span) => hasSameOffsets(span, range))) || range;
		this.#isExtendingStart = false;
		this.#textView.select(range);
		const [hasSelection, span] = [Boolean(range), this.#exactSpan];
		const selectionActions = ["diff", "growStart", "shrinkStart", "shrinkEnd", "growEnd"];
		this.#toolbar.update({
			selectedText: range && this.#getText(range),
			span,
			pressed: { characters: this.#isCharacterMode },
			enabled: {
				...Object.fromEntries(selectionActions.map((action) => [action, hasSelection])),
				remove: this.#removableSpans.length > 0,
				everywhere: Boolean(span),
				undo: this.#undoStack.length > 0,
				redo: this.#redoStack.length > 0,
			},
		});
		this.relationsPlugin?.refresh();
		this.#options.onSelect?.();
	}

	// Replaces the spans, selection and relations as one undoable step.
	applyEdit(
		spans,
		selection = null,
		relations = this.relations && this.relationsPlugin.remapRelations(this.relations, this.spans, spans),
	) {
		if (this.spansFixed && spans !== this.spans) return;
		this.#undoStack.push(this.#state);
		this.#redoStack = [];
		this.#applyState({ spans: sortSpans(spans), relations, selection });
		this.#options.onChange?.(this.spans);
	}

	add(span, { nest = true } = {}) {
		this.applyEdit(insertSpan(this.spans, span, nest), span);
	}

	// Applies label `name` to the selection, which resolves a DIFF. An overlapping span with the same
	// label is replaced, to correct its boundary, unless `nest` is true.
	applyLabel(name, nest = false) {
		const existingSpan = this.#exactSpan;
		if (!this.selection) this.#toolbar.showMessage("unselected");
		else if (existingSpan?.label === name && !existingSpan.diff) this.select(existingSpan);
		else this.add({ ...getOffsets(this.selection), label: name }, { nest: nest || Boolean(existingSpan) });
	}

	remove() {
		const removedSpans = this.#removableSpans;
		if (!removedSpans.length) return;
		const remainingSpans = this.spans.filter((span) => !removedSpans.includes(span));
		this.applyEdit(remainingSpans, getOffsets(this.selection));
	}

	resize(range) {
		const span = this.selectedSpan;
		if (!span || hasSameOffsets(span, range)) return this.select(span ?? range);
		const resizedSpan = { ...span, ...range };
		const otherSpans = this.spans.filter((other) => other !== span);
		this.applyEdit(insertSpan(otherSpans, resizedSpan), resizedSpan);
	}

	// Returns whether the editor handled `event`. The page chooses which editor receives it, and
	// keeps Enter, B, H, S, U, and Escape without a selection for its own shortcuts.
	handleKey(event) {
		const shortcut = getShortcut(event);
		if (!shortcut) return false;
		const code = shortcut.replace(/^Shift\+/, "");
		const label = this.#options.labels.find(({ key }) => key && getKeyCode(key) === code);
		const action = this.relationsPlugin?.getAction(shortcut) ?? ACTIONS_BY_SHORTCUT[shortcut];
		if (action) this.#runAction(action);
		else if (label) this.applyLabel(label.name, event.shiftKey);
		else if (shortcut === "Escape" && this.selection) this.select(null);
		else return false;
		event.preventDefault();
		this.focus();
		return true;
	}

	focus() {
		if (!this.#dialog.open) this.#textView.element.focus({ preventScroll: true });
	}

	destroy() {
		this.#textView.destroy();
		for (const element of this.#elements) element.remove();
	}

	get #state() {
		return { spans: this.spans, relations: this.relations, selection: this.selection };
	}

	get #rightDirection() {
		return this.#textView.isRightToLeft ? -1 : 1;
	}

	get #exactSpan() {
		return this.spans.find((span) => this.selection && hasSameOffsets(span, this.selection));
	}

	// #exactSpan, else the spans inside the selection, else the innermost overlapping span.
	get #removableSpans() {
		if (!this.selection) return [];
		if (this.#exactSpan) return [this.#exactSpan];
		const overlappingSpans = this.spans.filter((span) => overlaps(span, this.selection));
		const containedSpans = overlappingSpans.filter((span) => contains(this.selection, span));
		return containedSpans.length ? containedSpans : overlappingSpans.slice(-1);
	}

	#getText({ start, end }) {
		return this.#characters.slice(start, end).join("");
	}

	#runAction(action, event) {
		if (!this.relationsPlugin?.handleAction(action)) this.#actions[action](event);
	}

	#applyState({ spans, relations, selection }) {
		this.spans = spans;
		this.relations = relations;
		this.relationsPlugin?.render(this.#sentence);
		this.#textView.render({ ...this.#sentence, spans }, this.#options.labels, this.#options.getClassName);
		this.select(selection);
	}

	#applyHistoryStep(sourceStack, targetStack) {
		if (!sourceStack.length) return;
		targetStack.push(this.#state);
		this.#applyState(sourceStack.pop());
		this.#options.onChange?.(this.spans);
	}

	#selectAndScroll(range) {
		if (!range) return;
		this.select(range);
		this.#textView.scrollToEdge("start");
	}

	#moveCursor(direction) {
		const { selection } = this;
		const units = this.getUnits();
		const selectedUnits = units.filter((unit) => selection && contains(selection, unit));
		if (!selection) this.#selectAndScroll(units.at(direction > 0 ? 0 : -1));
		// Collapse a multi-unit selection to its far end, so that every unit is reachable.
		else if (selectedUnits.length > 1) this.#selectAndScroll(selectedUnits.at(direction > 0 ? -1 : 0));
		else this.#selectAndScroll(this.getAdjacentUnit(direction, selection));
	}

	#moveCursorByLine(direction) {
		const rect = this.selection && this.#textView.getRects(this.selection)[0];
		if (!rect) return this.#moveCursor(direction);
		this.#selectAndScroll(this.#textView.findUnitOnAdjacentLine(this.getUnits(), rect, direction));
	}

	selectAdjacentSpan(direction) {
		const spans = direction > 0 ? this.spans : this.spans.toReversed();
		const { selection, selectedSpan } = this;
		const isAhead = (span) => (direction > 0 ? span.end > selection.start : span.start < selection.end);
		const followingSpans = selectedSpan && spans.slice(spans.indexOf(selectedSpan) + 1);
		const [nextSpan = spans[0]] = followingSpans ?? (selection ? spans.filter(isAhead) : []);
		this.#selectAndScroll(nextSpan);
	}

	#moveSelectionEdge(edge, direction) {
		const range = this.selection && moveEdge(this.selection, edge, direction, this.getUnits());
		if (!range) return false;
		this.resize(range);
		this.#textView.scrollToEdge(edge);
		this.#isExtendingStart = edge === "start";
		return true;
	}

	// For a span, move its end. A plain range extends either way from its anchor, as in text editors.
	#extendSelection(direction) {
		if (!this.selection) return this.#moveCursor(direction);
		const edges = this.#isExtendingStart ? ["start", "end"] : ["end", "start"];
		if (this.selectedSpan) this.#moveSelectionEdge("end", direction);
		else if (!this.#moveSelectionEdge(edges[0], direction) && (edges[0] === "end") === direction < 0) {
			this.#moveSelectionEdge(edges[1], direction);
		}
	}

	#labelAllOccurrences() {
		const span = this.#exactSpan;
		if (!span) return this.#toolbar.showMessage("unselected");
		const units = this.getUnits(!createBoundaryCheck(this.#tokens)(span));
		const spans = labelOccurrences(this.spans, span, this.#characters, units);
		const addedCount = spans.filter((candidate) => !this.spans.includes(candidate)).length;
		if (addedCount) this.applyEdit(spans, span);
		this.#toolbar.showMessage(addedCount ? "repeated" : "unrepeated", addedCount);
	}

	#editDiffFlag() {
		if (!this.selection) return this.#toolbar.showMessage("unselected");
		const span = this.#exactSpan ?? { ...getOffsets(this.selection), label: null };
		const dialogOptions = { span, quotedText: this.#getText(span), language: this.#sentence.language };
		openDiffDialog(this.#dialog, dialogOptions, (fields) => {
			this.add({ ...getOffsets(span), label: span.label, ...fields });
			this.focus();
		});
	}
}
