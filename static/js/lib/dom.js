// Creates a `tagName` element with `className` and the truthy `children`. Strings become text nodes
// and are never parsed as HTML.
export function createElement(tagName, className, ...children) {
	const element = document.createElement(tagName);
	if (className) element.className = className;
	element.append(...children.filter(Boolean));
	return element;
}

// Returns `count` followed by `noun`, pluralized unless `count` is 1.
export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Returns the message to display for `error`. Rethrows an error that has no HTTP status.
export function formatError(error) {
	if (error.status === undefined) throw error;
	if (error.status === 401) return "You have been signed out. Reload the page to sign in.";
	return error.message || "The server cannot be reached.";
}
