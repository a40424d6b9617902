// Mouse, pen and touch input for relations. The span editor does not receive intercepted events.

import { createSvgElement } from "./arcs.js";

const DRAG_THRESHOLD_PX = 8;

// Adds the pointer listeners to the text view of `editor` that call the relations `plugin`.
export function bindPointerEvents(plugin, editor) {
	const { textView } = editor;
	const { element } = textView;
	const previewPath = createSvgElement("path");
	const dragPreview = createSvgElement("svg", previewPath); // the line from the head's tag to the pointer
	dragPreview.classList.add("arc-thread");
	let isIntercepted = false;
	let drag = null;

	const findSpanAt = ({ clientX, clientY }) => textView.findSpanAt(clientX, clientY);
	const getLocalPoint = ({ clientX, clientY }) => {
		const { left, top } = element.getBoundingClientRect();
		return [clientX - left, clientY - top];
	};
	const endDrag = () => {
		drag = null;
		dragPreview.remove();
	};

	const handlePointerDown = (event) => {
		if (!editor.relations || event.button) return;
		isIntercepted = plugin.selectsWholeSpans || Boolean(plugin.arcs.getRelationForElement(event.target));
		if (isIntercepted) event.stopImmediatePropagation();
		const headSpan = plugin.selectsWholeSpans ? findSpanAt(event) : textView.getSpanForTag(event.target);
		drag = headSpan && event.pointerType !== "touch" ? { headSpan, start: getLocalPoint(event) } : null;
	};
	element.addEventListener("pointerdown", handlePointerDown, { capture: true });

	element.addEventListener("pointermove", (event) => {
		if (!drag || !event.buttons) return endDrag();
		const [x, y] = getLocalPoint(event);
		if (!dragPreview.isConnected && Math.hypot(x - drag.start[0], y - drag.start[1]) > DRAG_THRESHOLD_PX) {
			element.setPointerCapture(event.pointerId);
			element.append(dragPreview);
			plugin.startRelation(drag.headSpan);
			isIntercepted = true;
		}
		previewPath.setAttribute("d", `M${drag.start}L${x},${y}`);
	});

	element.addEventListener("pointerup", (event) => {
		// A drag that ends within the head span counts as a click on it.
		if (dragPreview.isConnected) {
			if (findSpanAt(event) !== drag.headSpan) plugin.selectEndpoint(findSpanAt(event));
			isIntercepted = false;
		}
		endDrag();
	});

	// Use click, not pointerup: the click that follows a tap would hit the newly opened dialog.
	element.addEventListener("click", (event) => {
		if (!isIntercepted) return;
		isIntercepted = false;
		const relation = plugin.arcs.getRelationForElement(event.target);
		if (!relation) plugin.selectEndpoint(findSpanAt(event));
		else if (relation === plugin.selectedRelation) plugin.handleAction("relate");
		else plugin.select(relation);
	});
}
