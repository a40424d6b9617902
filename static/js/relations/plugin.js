// The editor plugin that renders and edits relations. A page must include css/relations.css and
// "editor/relations.html". The editor stores the relations, so that one undo history covers both
// spans and relations.

import { openDiffDialog } from "../editor/diff_dialog.js";
import { Arcs } from "./arcs.js";
import { cloneTemplate, formatRelation } from "./format.js";
import { RelationPanel } from "./panel.js";
import { openTypePicker } from "./picker.js";
import { bindPointerEvents } from "./pointer.js";
import * as rules from "./rules.js";

const ACTIONS_BY_SHORTCUT = { Period: "relate", Comma: "nextRelation", "Shift+Comma": "previousRelation" };
// These shortcuts apply only while a head or a relation is selected.
const ACTIONS_WITH_HEAD = { Enter: "relate", Escape: "cancel" };
const ACTIONS_WITH_RELATION = { KeyR: "reverse", Escape: "cancel" };
const DIRECTIONS_BY_ACTION = { left: -1, up: -1, previousSpan: -1, right: 1, down: 1, nextSpan: 1 };

// Returns the editor's `createRelationsPlugin` option for the relation `types`.
export const createPluginFactory = (types) => (editor, options) => new RelationsPlugin(editor, options, types);

class RelationsPlugin {
	arcs;
	selectedRelation = null;
	#head = null; // the head span of the relation being created
	#editor;
	#labels;
	#types;
	#getClassName;
	#sentence;
	#panel;
	#picker;
	#diffDialog;

	#actions = {
		relate: () =>
			this.selectedRelation ? this.editType(this.selectedRelation) : this.selectEndpoint(this.#editor.selectedSpan),
		reverse: () =>
			this.selectedRelation && this.saveRelation(rules.reverseRelation(this.selectedRelation), this.selectedRelation),
		nextRelation: () => this.#selectAdjacentRelation(1),
		previousRelation: () => this.#selectAdjacentRelation(-1),
		cancel: () => this.selectEndpoint(null),
	};

	constructor(editor, { toolbar, dialog, labels, getClassName }, types) {
		[this.#editor, this.#labels, this.#types, this.#getClassName] = [editor, labels, types, getClassName];
		const [picker, reasonFieldset] = cloneTemplate("relation-dialogs-template").children;
		this.#picker = picker;
		this.#diffDialog = dialog.cloneNode(true);
		this.#diffDialog.querySelector("fieldset").replaceWith(reasonFieldset);
		dialog.after(this.#picker, this.#diffDialog);
		const onSelect = (relation) => {
			this.select(relation);
			editor.focus();
		};
		const elements = { textViewElement: editor.textView.element, toolbar, diffDialog: this.#diffDialog };
		this.#panel = new RelationPanel(elements, { labels, types, onSelect });
		this.arcs = new Arcs(editor.textView, types);
		bindPointerEvents(this, editor);
	}

	// Whether clicks and arrow keys select whole spans instead of tokens.
	get selectsWholeSpans() {
		return this.#editor.spansFixed || Boolean(this.#head);
	}

	resolveEndpoints(relations, spans) {
		return relations.map((relation) => rules.resolveEndpoints(relation, spans));
	}

	indexEndpoints(relations, spans) {
		return relations.map((relation) => rules.indexEndpoints(relation, spans));
	}

	remapRelations = rules.remapRelations;

	// Called before the editor renders `sentence`.
	render(sentence) {
		const { relations, spansFixed, textView } = this.#editor;
		this.#sentence = sentence;
		this.#head = null;
		for (const dialog of [this.#picker, this.#diffDialog]) dialog.close();
		textView.element.classList.toggle("spans-fixed", spansFixed);
		this.#panel.render(sentence, relations, spansFixed);
		this.arcs.setRelations(relations);
	}

	// Sets `selectedRelation`. The editor calls it without one when its own selection changes.
	refresh(selectedRelation = null) {
		const { relations, selectedSpan, spansFixed, textView } = this.#editor;
		this.selectedRelation = selectedRelation;
		if (!relations) return;
		textView.element.classList.toggle("picking", this.selectsWholeSpans);
		this.arcs.updateClasses((annotation) =>
			"head" in annotation ? this.#getRelationClassName(annotation) : this.#getSpanRole(annotation),
		);
		this.#panel.update({ selectedRelation, head: this.#head, span: selectedSpan, spansFixed });
	}

	select(relation) {
		this.#head = null;
		this.#editor.select(null);
		this.refresh(relation);
	}

	startRelation(head) {
		this.#head = head;
		this.#editor.select(head);
	}

	// Uses `span` as the head, or as the tail if a head is set. null or the head itself cancels.
	selectEndpoint(span) {
		const head = this.#head;
		if (span && !head) return this.startRelation(span);
		this.select(null);
		if (span && span !== head) this.editType({ head, tail: span, label: null });
	}

	// Adds and selects `relation`, replacing `oldRelation` if provided.
	saveRelation(relation, oldRelation) {
		const otherRelations = this.#editor.relations.filter(
			(other) => other !== oldRelation && !rules.isSameRelation(other, relation),
		);
		this.#applyEdit([...otherRelations, relation]);
		this.select(relation);
	}

	remove(relation) {
		this.#applyEdit(this.#editor.relations.filter((other) => other !== relation));
	}

	editType(relation) {
		const dialogOptions = { relation, sentence: this.#sentence, labels: this.#labels, types: this.#types };
		openTypePicker(this.#picker, dialogOptions, ({ isDiff, ...typedRelation }) => {
			if (isDiff) return this.#editDiffFlag(relation);
			this.saveRelation(typedRelation, relation);
			this.#editor.focus();
		});
	}

	// Returns the plugin's action for `shortcut`, if any.
	getAction(shortcut) {
		if (!this.#editor.relations) return null;
		return (
			(this.#head && ACTIONS_WITH_HEAD[shortcut]) ||
			(this.selectedRelation && ACTIONS_WITH_RELATION[shortcut]) ||
			ACTIONS_BY_SHORTCUT[shortcut]
		);
	}

	// Handles an editor or plugin `action`. Returns false if the editor should handle it.
	handleAction(action) {
		if (this.#actions[action]) this.#actions[action]();
		else if (this.selectedRelation && action === "remove") this.remove(this.selectedRelation);
		else if (this.selectedRelation && action === "diff") this.#editDiffFlag(this.selectedRelation);
		else if (this.selectsWholeSpans && DIRECTIONS_BY_ACTION[action]) {
			this.#editor.selectAdjacentSpan(DIRECTIONS_BY_ACTION[action]);
		} else return this.selectsWholeSpans && !["undo", "redo"].includes(action);
		return true;
	}

	destroy() {
		this.#panel.destroy();
		for (const dialog of [this.#picker, this.#diffDialog]) dialog.remove();
	}

	#applyEdit(relations) {
		this.#editor.applyEdit(this.#editor.spans, null, relations);
	}

	#getRelationClassName(relation) {
		return [relation === this.selectedRelation && "selected", this.#getClassName?.(relation)].filter(Boolean).join(" ");
	}

	#getSpanRole(span) {
		const head = this.#head;
		if (!head) return span === this.selectedRelation?.head || span === this.selectedRelation?.tail ? "end" : "";
		if (span === head) return "end";
		return rules.getTypeOptions({ head, tail: span }, this.#types).length ? "" : "unfit";
	}

	#selectAdjacentRelation(direction) {
		const relations = rules.sortRelations(this.#editor.relations);
		const currentIndex = this.selectedRelation ? relations.indexOf(this.selectedRelation) : Math.min(0, -direction);
		const nextRelation = relations.at((currentIndex + direction) % relations.length);
		if (!nextRelation) return;
		this.select(nextRelation);
		this.arcs.scrollToRelation(nextRelation);
	}

	#editDiffFlag(relation) {
		const { head, tail, label } = relation;
		const dialogOptions = {
			span: relation,
			quotedText: formatRelation({ head, tail, label }, this.#sentence),
			language: this.#sentence.language,
		};
		openDiffDialog(this.#diffDialog, dialogOptions, (fields) => {
			this.saveRelation({ head, tail, label, ...fields }, relation);
			this.#editor.focus();
		});
	}
}
