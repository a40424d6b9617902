const TEXT_INPUT_SELECTOR = "input:not([type=checkbox]), textarea, select, [contenteditable]";
const CONTROL_SELECTOR = "a[href], button, summary, input";

// Returns a name such as "Ctrl+KeyZ", or null if a field, dialog or button handles `event`. It names
// the physical key, because `event.key` is a jamo while a Korean input method is active.
export function getShortcut(event) {
	const code = event.code.replace("NumpadEnter", "Enter").replace(/^Numpad(?=\d)/, "Digit");
	const isTargetInside = (selector) => event.target.closest?.(selector);
	if (event.isComposing || isTargetInside(TEXT_INPUT_SELECTOR) || document.querySelector("dialog:modal")) return null;
	if (["Enter", "Space"].includes(code) && isTargetInside(CONTROL_SELECTOR)) return null;
	const modifiers = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt"];
	return [...modifiers, event.shiftKey && "Shift", code].filter(Boolean).join("+");
}

export const getKeyCode = (key) => (/\d/.test(key) ? "Digit" : "Key") + key.toUpperCase();

export function bindActionButtons(element, onAction) {
	// A clicked button must not take focus, or the next Enter would activate it again.
	element.addEventListener("mousedown", (event) => {
		if (event.target.closest("[data-action]")) event.preventDefault();
	});
	element.addEventListener("click", (event) => {
		const button = event.target.closest("[data-action]");
		if (button) onAction(button.dataset.action, event);
	});
}
