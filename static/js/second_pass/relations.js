// A sentence's relations in the manager's list: the arcs, and the workers' changes and
// disagreements. Imported only if the project has relation types.

import { hasSameOffsets } from "../editor/spans.js";
import { createElement } from "../lib/dom.js";
import { Diagram } from "../relations/diagram.js";
import { createRelationElement, formatRelation } from "../relations/format.js";
import { createPluginFactory } from "../relations/plugin.js";
import { isSameRelation, resolveEndpoints } from "../relations/rules.js";
import { createActionButton, describeProposal, getProposalClassName, isChanged } from "./proposals.js";

const isSameRelationAndFlag = (a, b) => isSameRelation(a, b) && a.diff === b.diff;
const editsByButton = new WeakMap(); // values are {edit(plugin, oldRelation), relation}

export class SentenceRelations {
	// The value for the editor option of the same name.
	createRelationsPlugin;
	#labels;
	#types;
	#proposals = [];
	#diagram;

	constructor(labels, types) {
		[this.#labels, this.#types] = [labels, types];
		this.createRelationsPlugin = createPluginFactory(types);
	}

	// Loads the proposals of a server response. Their indexes refer to its unedited `spans`.
	loadProposals({ relation_proposals: relationProposals, relations, spans }) {
		// If relations were not requested, an absent suggestion does not count as rejected.
		this.#proposals = (relations ? relationProposals : []).map((proposal) => ({
			...proposal,
			relation: resolveEndpoints(proposal.relation, spans),
		}));
	}

	get proposals() {
		return this.#proposals;
	}

	getClassName(relation, sentence) {
		return getProposalClassName(
			this.#proposals.find((proposal) => isSameRelationAndFlag(proposal.relation, relation)),
			sentence,
		);
	}

	render(element, sentence, getClassName) {
		this.#diagram ??= new Diagram(element, this.#labels, this.#types);
		this.#diagram.render(sentence, getClassName);
	}

	renderHistoryEntry(element, entry) {
		new Diagram(element, this.#labels, this.#types).render(entry);
	}

	// Selects in `editor` the annotation at `target` in the diagram that the editor replaced.
	selectClicked(target, editor) {
		const { span, relationIndex } = this.#diagram?.getAnnotationForElement(target) ?? {};
		if (span) editor.select(span);
		else if (relationIndex >= 0) editor.relationsPlugin.select(editor.relations[relationIndex]);
	}

	// Returns a list item for each DIFF and each proposal, except applied, unchanged pre-tags.
	createProposalItems(sentence, isEditable) {
		const currentRelations = (sentence.relations ?? []).map((relation) => resolveEndpoints(relation, sentence.spans));
		const findCurrentSpan = (endpoint) => sentence.spans.find((span) => hasSameOffsets(span, endpoint));
		const isProposed = (relation) =>
			this.#proposals.some((proposal) => isSameRelationAndFlag(proposal.relation, relation));
		const flaggedProposals = currentRelations
			.filter((relation) => relation.diff && !isProposed(relation))
			.map((relation) => ({ relation, workers: [] }));
		return [...this.#proposals, ...flaggedProposals].flatMap((proposal) => {
			const relation = {
				...proposal.relation,
				head: findCurrentSpan(proposal.relation.head),
				tail: findCurrentSpan(proposal.relation.tail),
			};
			if (!relation.head || !relation.tail) return [];
			const appliedRelation = currentRelations.find((candidate) => isSameRelationAndFlag(candidate, relation));
			if (appliedRelation && !relation.diff && !isChanged(proposal, sentence)) return [];
			const item = createElement(
				"li",
				appliedRelation ? "" : "left-out",
				createRelationElement(relation, sentence, this.#labels),
			);
			item.append(createElement("span", "muted", describeProposal(relation, proposal, sentence)));
			if (isEditable) item.append(...this.#createButtons(relation, appliedRelation, sentence));
			return [item];
		});
	}

	// Applies the edit of the `target` button to `editor`. Ignores other elements.
	handleButtonClick(target, editor) {
		const { edit, relation } = editsByButton.get(target) ?? {};
		if (!edit) return;
		edit(
			editor.relationsPlugin,
			editor.relations.find((candidate) => isSameRelationAndFlag(candidate, relation)),
		);
		editor.focus();
	}

	#createButtons(relation, appliedRelation, sentence) {
		const { head, tail, label } = relation;
		const createEditButton = (caption, edit) => {
			const element = createActionButton(caption, "editRelation", "", formatRelation(relation, sentence));
			editsByButton.set(element, { edit, relation });
			return element;
		};
		const removeRelation = (plugin, oldRelation) => plugin.remove(oldRelation);
		if (!appliedRelation) return [createEditButton("Use", (plugin) => plugin.saveRelation(relation))];
		if (!relation.diff) return [createEditButton("Remove", removeRelation)];
		return [
			label
				? createEditButton(`Settle as ${label}`, (plugin, oldRelation) =>
						plugin.saveRelation({ head, tail, label }, oldRelation),
					)
				: createEditButton("Choose a type", (plugin, oldRelation) => plugin.editType(oldRelation)),
			createEditButton("No relation", removeRelation),
			appliedRelation.kept
				? createElement("span", "badge", "Kept")
				: createEditButton("Keep as DIFF", (plugin, oldRelation) =>
						plugin.saveRelation({ ...oldRelation, kept: true }, oldRelation),
					),
		];
	}
}
