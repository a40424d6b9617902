// The dialog for selecting a relation's type.

import { createElement } from "../lib/dom.js";
import { createRelationElement, getSpanText } from "./format.js";
import { getTypeOptions } from "./rules.js";

const DIRECTIONS_BY_KEY = { ArrowDown: 1, ArrowUp: -1 };
const DIFF_OPTION = { type: { name: "DIFF" }, isDiff: true };

// NFKD decomposition lets a partially typed Hangul syllable match.
const normalizeText = (text) => text.normalize("NFKD").toLowerCase().trim();

const dispatchInputEvent = ({ target }) => target.dispatchEvent(new InputEvent("input"));

// Returns the `options` that match `query`, ranked by exact name, partial name, description.
function searchOptions(options, query) {
	const predicates = [
		({ name }) => normalizeText(name) === query,
		({ name }) => normalizeText(name).includes(query),
		({ description }) => normalizeText(description).includes(query),
	];
	return [...new Set(predicates.flatMap((predicate) => options.filter(({ type }) => predicate(type))))];
}

// Opens `dialog` to select one of `types` for `relation` in `sentence`. Calls `onSelect` with
// {head, tail, label}, or with {head, tail, isDiff: true}. Cancelling does not call it.
export function openTypePicker(dialog, { relation, sentence, labels, types }, onSelect) {
	const pair = { head: relation.head, tail: relation.tail };
	const options = getTypeOptions(pair, types);
	const searchInput = dialog.querySelector("input");
	const list = dialog.querySelector("ul");
	const messages = list.dataset;
	let displayedOptions, activeIndex;

	const createOptionItem = ({ type, isReversed, isDiff, head, tail }, index) => {
		const reversedBadge =
			isReversed &&
			createElement(
				"span",
				"badge warn",
				`${messages.backward} `,
				createElement("bdi", "", getSpanText(sentence, head)),
				" → ",
				createElement("bdi", "", getSpanText(sentence, tail)),
			);
		const key = createElement("kbd", "", !searchInput.value && index < 9 && String(index + 1));
		const item = createElement(
			"li",
			"",
			key,
			createElement("b", "", type.name),
			createElement("span", "muted", reversedBadge, isDiff ? messages.flag : type.description),
		);
		key.ariaHidden = true;
		return Object.assign(item, { id: `relation-type-${index}`, role: "option", onclick: () => selectOption(index) });
	};
	const activateOption = (index) => {
		activeIndex = index;
		[...list.children].forEach((item, itemIndex) => (item.ariaSelected = itemIndex === index));
		searchInput.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
		list.children[index]?.scrollIntoView({ block: "nearest" });
	};
	const filterOptions = (isComposing) => {
		const query = normalizeText(searchInput.value);
		const matches = searchOptions(options, query);
		if (isComposing && !matches.length) return; // uncommitted pinyin input
		displayedOptions = [...matches, { ...DIFF_OPTION, ...pair }];
		list.replaceChildren(...displayedOptions.map(createOptionItem));
		dialog.querySelector(".none-allowed").hidden = options.length > 0;
		dialog.querySelector(".none-found").hidden = !options.length || matches.length > 0;
		const currentIndex = query ? -1 : matches.findIndex(({ type }) => type.name === relation.label);
		activateOption(matches.length || (query && "diff".startsWith(query)) ? Math.max(0, currentIndex) : -1);
	};
	const selectOption = (index) => {
		if (!displayedOptions[index]) return;
		const { head, tail, type, isDiff } = displayedOptions[index];
		dialog.close();
		onSelect(isDiff ? { head, tail, isDiff } : { head, tail, label: type.name });
	};

	searchInput.oninput = (event) => filterOptions(event.isComposing);
	searchInput.addEventListener("compositionend", dispatchInputEvent);
	dialog.onkeydown = (event) => {
		// Safari fires compositionend before the keydown that caused it, and gives that event keyCode
		// 229.
		if (event.isComposing || event.keyCode === 229 || event.target.matches("button")) return;
		const digit = !searchInput.value && !event.shiftKey && event.code.match(/^(?:Digit|Numpad)([1-9])$/)?.[1];
		if (DIRECTIONS_BY_KEY[event.code]) {
			activateOption(
				(Math.max(activeIndex, 0) + DIRECTIONS_BY_KEY[event.code] + displayedOptions.length) % displayedOptions.length,
			);
		} else if (digit) selectOption(digit - 1);
		else if (event.key !== "Enter") return;
		else if (!event.repeat) selectOption(activeIndex);
		event.preventDefault();
		event.stopPropagation();
	};
	dialog.querySelector("button").onclick = () => dialog.close();
	dialog.querySelector("h2").replaceChildren(createRelationElement({ ...pair, label: "?" }, sentence, labels));
	searchInput.value = "";
	// An on-screen keyboard would cover the list.
	list.autofocus = matchMedia("(pointer: coarse)").matches;
	searchInput.autofocus = !list.autofocus;
	dialog.showModal();
	filterOptions();
}
