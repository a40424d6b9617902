// Displays a sentence's translation with its entities, and a hint for each failed translation
// check. A page must include "editor/translation.html" once.

import { compareSpans, getSourceRange } from "./checks.js";
import { bindActionButtons, getShortcut } from "./keyboard.js";
import { renderSpans } from "./render.js";
import { getOffsets, overlaps } from "./spans.js";

const ACTIONS_BY_SHORTCUT = { Equal: "adopt", NumpadAdd: "adopt", Minus: "dismiss", NumpadSubtract: "dismiss" };
const HINT_ORDER = ["missing_here", "uncertain", "different_label", "missing_there"];

const cloneTemplate = (id) => document.importNode(document.getElementById(id).content, true);

export class TranslationView {
	#options;
	#textElement;
	#hintList;
	#restoreButton;
	#sentence;
	#editor;
	#marks; // keyed by translation span
	#spansByLink;
	#hints = [];
	#restorableKeys = [];
	#hoveredLinks = [];
	#clickedLink = null; // the most recently clicked link

	#actions = {
		adopt: (hint) => this.#acceptHint(hint),
		dismiss: ({ key }) => this.#options.onDismiss([key]),
		undismiss: () => this.#options.onRestore(this.#restorableKeys),
	};

	// Mounts the view in `element`. `options` is {labels, onDismiss(keys), onRestore(keys)}.
	constructor(element, options) {
		this.#options = options;
		element.replaceChildren(cloneTemplate("translation-template"));
		[this.#textElement, this.#hintList, this.#restoreButton] = element.children;
		bindActionButtons(element, (action, { target, detail }) => {
			// Ignore the second click of a double click: the next hint is now under the pointer.
			if (detail < 2) this.#actions[action](this.#findHintForElement(target));
			this.#editor?.focus();
		});
		element.addEventListener("click", ({ target }) => target.closest("button") || this.#handleClick(target));
		this.#bindHoverEvents(element, ({ target }) => [this.#findLinkForElement(target)].filter(Boolean));
	}

	// Renders `sentence`: {text, language, spans, translation, comparison}. Call it after each edit.
	// The view is read-only without `editor`. `restorableKeys` lists the dismissed checks that the
	// user can restore.
	render({ sentence, editor = null, restorableKeys = [] }) {
		const { translation, comparison, spans } = sentence;
		if (editor && editor !== this.#editor) {
			this.#bindHoverEvents(editor.textView.element, (event) => this.#findLinksAtPointer(event));
		}
		if (comparison.links !== this.#sentence?.comparison.links) {
			const translationSpans = comparison.links.map(({ there: translationSpan }) => translationSpan);
			this.#marks = renderSpans(this.#textElement, { ...translation, spans: translationSpans }, this.#options.labels);
			this.#hoveredLinks = [];
		}
		[this.#sentence, this.#editor, this.#clickedLink] = [sentence, editor, null];
		const { spansByLink, checks } = compareSpans(spans, comparison);
		this.#spansByLink = spansByLink;
		this.#hints = checks
			.filter(({ key }) => !comparison.dismissed.includes(key))
			.sort((a, b) => HINT_ORDER.indexOf(a.kind) - HINT_ORDER.indexOf(b.kind));
		this.#hintList.replaceChildren(...this.#hints.map((hint) => this.#createHintItem(hint)));
		this.#restorableKeys = restorableKeys.filter((key) => checks.some((check) => check.key === key));
		this.#restoreButton.hidden = !editor || !this.#restorableKeys.length;
		this.refresh();
	}

	// Releases the current sentence. Call it before the editor loads another.
	clear() {
		this.#editor?.textView.highlightRanges([]);
		this.#sentence = null;
	}

	// Updates the highlights. Call it when the editor's selection changes.
	refresh() {
		if (!this.#sentence) return;
		const selection = this.#editor?.selection;
		const range = this.#clickedLink && this.#getLinkRange(this.#clickedLink);
		if (range && !(selection && overlaps(range, selection))) this.#clickedLink = null;
		const highlightedLinks = [
			...this.#hoveredLinks,
			...this.#findOverlappingLinks(selection),
			this.#clickedLink,
		].filter(Boolean);
		for (const [translationSpan, mark] of this.#marks) {
			mark.classList.toggle(
				"lit",
				highlightedLinks.some((link) => link.there === translationSpan),
			);
		}
		this.#editor?.textView.highlightRanges(this.#hoveredLinks.map((link) => this.#getLinkRange(link)).filter(Boolean));
		const activeHint = this.#editor && this.#activeHint;
		this.#hints.forEach((hint, index) => this.#hintList.children[index].classList.toggle("next", hint === activeHint));
	}

	// Returns whether the view handled the keyboard `event`.
	handleKey(event) {
		const action = ACTIONS_BY_SHORTCUT[getShortcut(event)];
		if (!action || !this.#sentence || !this.#editor || !this.#activeHint) return false;
		event.preventDefault();
		if (!event.repeat) this.#actions[action](this.#activeHint);
		return true;
	}

	// The hint that shortcuts apply to: the clicked or selected one, else the first.
	get #activeHint() {
		const { selection, selectedSpan } = this.#editor;
		const selectedLinks = this.#findOverlappingLinks(selection);
		const findHint = (predicate) => this.#hints.find(predicate);
		return (
			findHint(({ link }) => link && link === this.#clickedLink) ??
			findHint(({ link, span }) => selectedLinks.includes(link) || (span && span === selectedSpan)) ??
			findHint(({ link }) => link && !link.here && selection && !selectedSpan) ??
			findHint(({ link }) => link?.here) ??
			this.#hints[0]
		);
	}

	#acceptHint({ link }) {
		if (!link) return;
		const { selection, selectedSpan } = this.#editor;
		const isPaired = selectedSpan && [...this.#spansByLink.values()].includes(selectedSpan);
		const range = this.#getLinkRange(link) ?? (isPaired ? null : selection);
		if (range) return this.#editor.add({ ...getOffsets(range), label: link.there.label }, { nest: false });
		this.#editor.select(null);
		this.#editor.applyLabel(link.there.label); // displays the "nothing selected" message
	}

	#handleClick(target) {
		this.#clickedLink = this.#findLinkForElement(target);
		const range = this.#clickedLink ? this.#getLinkRange(this.#clickedLink) : this.#findHintForElement(target)?.span;
		if (range) this.#editor?.select(range);
		if (range || this.#clickedLink) this.#editor?.focus();
		this.refresh();
	}

	// Returns the range of `link` in the source sentence, or null.
	#getLinkRange(link) {
		return this.#spansByLink.get(link) ?? getSourceRange(link);
	}

	#findOverlappingLinks(range) {
		const overlapsRange = (linkRange) => range && linkRange && overlaps(linkRange, range);
		return this.#sentence.comparison.links.filter((link) => overlapsRange(this.#getLinkRange(link)));
	}

	#findLinksAtPointer({ target, clientX, clientY }) {
		const { textView } = this.#editor;
		const tagSpan = textView.getSpanForTag(target);
		if (tagSpan) return this.#findOverlappingLinks(tagSpan);
		const { unit, distance } = textView.findNearestUnit(this.#editor.getUnits(), clientX, clientY);
		return distance > 0 ? [] : this.#findOverlappingLinks(unit);
	}

	#findLinkForElement(target) {
		const { links } = this.#sentence.comparison;
		return (
			links.find(({ there: translationSpan }) => this.#marks.get(translationSpan) === target) ??
			this.#findHintForElement(target)?.link
		);
	}

	#findHintForElement(target) {
		return this.#hints[[...this.#hintList.children].indexOf(target.closest("li"))];
	}

	#bindHoverEvents(element, getLinks) {
		const setHoveredLinks = (links) => {
			this.#hoveredLinks = links;
			this.refresh();
		};
		element.addEventListener("pointermove", (event) => this.#sentence && setHoveredLinks(getLinks(event)));
		element.addEventListener("pointerleave", () => setHoveredLinks([]));
	}

	#createHintItem({ kind, link, span }) {
		const item = cloneTemplate("hint-template").firstElementChild;
		const [description, buttons] = item.children;
		const [translationQuote, sourceQuote, message] = description.children;
		const renderQuote = (element, { text, language }, range) => {
			if (!range) return element.remove();
			const characters = [...text].slice(range.start, range.end);
			const spans = range.label ? [{ label: range.label, start: 0, end: characters.length }] : [];
			renderSpans(element, { text: characters.join(""), language, spans }, this.#options.labels);
		};
		renderQuote(translationQuote, this.#sentence.translation, link?.there);
		renderQuote(sourceQuote, this.#sentence, span ?? getSourceRange(link));
		message.textContent = message.getAttribute(`data-${link && !link.here ? "no_place" : kind}`);
		if (!link) buttons.firstElementChild.remove();
		if (!this.#editor) buttons.remove();
		return item;
	}
}
