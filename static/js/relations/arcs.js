// Renders relation arcs over a TextView and adds the line spacing that they need.

import { createElement } from "../lib/dom.js";
import { computeRoutes, PORT_GAP_PX } from "./layout.js";
import { formatRelationLabel, violatesType } from "./rules.js";

const FIRST_LEVEL_OFFSET_PX = 20; // from the top of the tags
const LEVEL_HEIGHT_PX = 22;
const CORNER_RADIUS_PX = 7;
const ARROWHEAD_SIZE_PX = 7;
const FIRST_LEVEL_SPACING_PX = 20; // added to the default line spacing to fit one level

export class Arcs {
	#textView;
	#types;
	#layer = createElement("div", "arcs");
	#elementsByRelation = new Map(); // values are {group, label}
	#tagsBySpan = new Map();
	#getClassName = () => "";

	constructor(textView, types) {
		this.#textView = textView;
		this.#types = types;
		this.#layer.ariaHidden = true; // the relation list has the same content
		textView.tagLayer.before(this.#layer);
	}

	// Sets `relations` for the next render of the text view. null disables the overlay.
	setRelations(relations) {
		const entries = (relations ?? []).map((relation) => {
			// The paths are the halo, the line and the arrowhead.
			const group = createSvgElement("g", createSvgElement("path"), createSvgElement("path"), createSvgElement("path"));
			return [relation, { group, label: createElement("span", "", formatRelationLabel(relation)) }];
		});
		this.#elementsByRelation = new Map(entries);
		const arcElements = [...this.#elementsByRelation.values()];
		this.#layer.replaceChildren(
			createSvgElement("svg", ...arcElements.map(({ group }) => group)),
			...arcElements.map(({ label }) => label),
		);
		this.#textView.overlay = relations && this;
		this.#textView.element.classList.toggle("with-arcs", Boolean(relations));
	}

	// Applies `getClassName(relation)` to each arc, and `getClassName(span)` as each tag's role.
	updateClasses(getClassName = this.#getClassName) {
		this.#getClassName = getClassName;
		for (const [relation, { group, label }] of this.#elementsByRelation) {
			const classes = [
				relation.diff && "diff",
				violatesType(relation, this.#types) && "misfit",
				getClassName(relation),
			];
			group.classList = label.classList = ["arc", ...classes].filter(Boolean).join(" ");
		}
		for (const [span, tag] of this.#tagsBySpan) tag.dataset.role = getClassName(span) ?? "";
	}

	getRelationForElement(target) {
		return [...this.#elementsByRelation].find(
			([, { group, label }]) => label === target || group.contains(target),
		)?.[0];
	}

	scrollToRelation(relation) {
		this.#elementsByRelation.get(relation).label.scrollIntoView({ block: "nearest" });
	}

	// Called by the text view. `marks` and `tags` are keyed by span; `positionTags()` lays out the
	// tags.
	updateLayout(marks, tags, positionTags) {
		this.#tagsBySpan = tags;
		this.updateClasses();
		const relations = [...this.#elementsByRelation.keys()].filter(({ head, tail }) => tags.has(head) && tags.has(tail));
		const endpointsBySpan = Map.groupBy(
			relations.flatMap(({ head, tail }) => [head, tail]),
			(span) => span,
		);
		for (const [span, { length }] of endpointsBySpan) tags.get(span).style.minWidth = `${length * PORT_GAP_PX}px`;
		positionTags();

		const lineTops = [...new Set([...tags.values()].map((tag) => tag.offsetTop))].sort((a, b) => a - b);
		const boxes = new Map([...tags].map(([span, element]) => [span, getTagBox(element, lineTops)]));
		const arcs = relations.map((relation) => ({
			head: boxes.get(relation.head),
			tail: boxes.get(relation.tail),
			labelWidth: this.#elementsByRelation.get(relation).label.offsetWidth,
		}));
		const { element, textElement } = this.#textView;
		const routes = computeRoutes(arcs, { width: element.offsetWidth, margin: textElement.offsetLeft });

		const segments = routes.flatMap((route) => route.segments);
		for (const [span, { line }] of boxes) {
			const level = Math.max(...segments.filter((segment) => segment.line === line).map((segment) => segment.level));
			marks.get(span).style.setProperty("--room", `${Math.max(0, FIRST_LEVEL_SPACING_PX + level * LEVEL_HEIGHT_PX)}px`);
		}
		positionTags();

		for (const box of boxes.values()) box.top = box.element.offsetTop;
		relations.forEach((relation, index) => this.#renderArc(relation, routes[index]));
	}

	#renderArc(relation, { endpoints, track, label: labelPosition }) {
		const { group, label } = this.#elementsByRelation.get(relation);
		const [head, tail] = endpoints.map(({ tag, x, segment }) => ({
			x,
			top: tag.top,
			y: tag.top - FIRST_LEVEL_OFFSET_PX - segment.level * LEVEL_HEIGHT_PX,
		}));
		const trackPoints =
			track === undefined
				? []
				: [
						[track, head.y],
						[track, tail.y],
					];
		const linePath = buildRoundedPath([
			[head.x, head.top],
			[head.x, head.y],
			...trackPoints,
			[tail.x, tail.y],
			[tail.x, tail.top - ARROWHEAD_SIZE_PX],
		]);
		const arrowheadPath = `M${tail.x} ${tail.top}l-4 ${-ARROWHEAD_SIZE_PX - 1}h8z`;
		[linePath, linePath, arrowheadPath].forEach((path, index) => group.children[index].setAttribute("d", path));
		label.style.left = `${labelPosition.x}px`;
		label.style.top = `${(labelPosition.segment === endpoints[0].segment ? head : tail).y}px`;
		const color = this.#tagsBySpan.get(relation.tail).style.getPropertyValue("--colour");
		for (const element of [group, label]) element.style.setProperty("--colour", color);
	}
}

function getTagBox(element, lineTops) {
	const { offsetLeft: left, offsetWidth, offsetTop } = element;
	return { element, left, right: left + offsetWidth, line: lineTops.indexOf(offsetTop) };
}

// Creates an SVG element `tagName` with `children`.
export function createSvgElement(tagName, ...children) {
	const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
	element.append(...children);
	return element;
}

// Returns SVG path data through `points`, with rounded corners.
function buildRoundedPath(points) {
	const getPointTowards = ([x, y], [toX, toY]) => {
		const fraction = Math.min(CORNER_RADIUS_PX / Math.hypot(toX - x, toY - y), 0.5);
		return [x + (toX - x) * fraction, y + (toY - y) * fraction];
	};
	const corners = points
		.slice(1, -1)
		.map(
			(point, index) =>
				`L${getPointTowards(point, points[index])}Q${point} ${getPointTowards(point, points[index + 2])}`,
		);
	return `M${points[0]}${corners.join("")}L${points.at(-1)}`;
}
