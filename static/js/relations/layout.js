// Computes arc geometry without the DOM. An arc rises from its head's tag to a level above the line
// and descends to its tail's tag. Between two lines it follows a vertical track in the nearer
// margin, so that it never crosses text. A port is the x position at which an arc meets a tag.

export const PORT_GAP_PX = 10;
const SEGMENT_GAP_PX = 5;
const TRACK_GAP_PX = 5;

const getCenterX = ({ left, right }) => (left + right) / 2;
const clamp = (low, value, high) => Math.max(low, Math.min(value, high));

// Routes `arcs` within `bounds`, which is {width, margin}. Each arc is {head, tail, labelWidth},
// where head and tail are tag boxes: {left, right, line}. Returns for each arc:
//   endpoints  its head and tail, as {tag, x, segment}
//   segments   its horizontal segments, as {line, level}
//   track      its x position in the margin, if it connects two lines
//   label      its label position, as {segment, x}
export function computeRoutes(arcs, bounds) {
	const routes = arcs.map((arc, index) => createRoute(arc, index, bounds));
	const endpoints = routes.flatMap((route) => route.endpoints);
	Map.groupBy(endpoints, ({ tag }) => tag).forEach(distributePorts);
	Map.groupBy(
		routes.filter(({ side }) => side),
		({ side }) => side,
	).forEach((group) => assignTracks(group, bounds));
	for (const route of routes) addSegments(route, bounds);
	Map.groupBy(
		routes.flatMap(({ segments }) => segments),
		({ line }) => line,
	).forEach((segments) => assignLevels(segments, SEGMENT_GAP_PX));
	for (const route of routes) adjustLabelPosition(route, endpoints);
	return routes;
}

function createRoute({ head, tail, labelWidth }, index, { width }) {
	const side = head.line === tail.line ? 0 : Math.sign(getCenterX(head) + getCenterX(tail) - width) || 1;
	const createEndpoint = (tag, other) => ({
		tag,
		index,
		deltaX: (side ? Math.max(0, side * width) : getCenterX(other)) - getCenterX(tag),
	});
	return { endpoints: [createEndpoint(head, tail), createEndpoint(tail, head)], side, labelWidth };
}

// Assigns shorter arcs the outer ports of `tag`, so that longer arcs do not cross them.
function distributePorts(endpoints, tag) {
	endpoints.sort((a, b) => 1 / a.deltaX - 1 / b.deltaX || (b.index - a.index) * Math.sign(a.deltaX));
	const gap = Math.min(PORT_GAP_PX, (tag.right - tag.left) / endpoints.length);
	endpoints.forEach((endpoint, index) => (endpoint.x = getCenterX(tag) + (index - (endpoints.length - 1) / 2) * gap));
}

function assignTracks(routes, { width, margin }) {
	const lineIntervals = routes.map(({ endpoints }) => createInterval(...endpoints.map(({ tag }) => tag.line)));
	assignLevels(lineIntervals, 1);
	const gap = Math.min(
		TRACK_GAP_PX,
		(margin - TRACK_GAP_PX - 2) / Math.max(...lineIntervals.map(({ level }) => level)),
	);
	routes.forEach((route, index) => {
		const inset = margin - TRACK_GAP_PX - lineIntervals[index].level * gap;
		route.track = route.side < 0 ? inset : width - inset;
	});
}

function addSegments(route, { width, margin }) {
	const { endpoints, side, track, labelWidth } = route;
	const createSegment = ({ tag, x }, to) => ({ line: tag.line, ...createInterval(x, to) });
	route.segments = side
		? endpoints.map((endpoint) => createSegment(endpoint, track))
		: [createSegment(endpoints[0], endpoints[1].x)];
	[endpoints[0].segment, endpoints[1].segment] = [route.segments[0], route.segments.at(-1)];
	// Prefer the segment nearest the arrowhead, if the label fits on it.
	const labelSegment =
		route.segments.findLast(({ length }) => length > labelWidth + 2 * margin) ?? getLongestSegment(route.segments);
	const halfWidth = labelWidth / 2;
	const x = clamp(margin + halfWidth, (labelSegment.from + labelSegment.to) / 2, width - margin - halfWidth);
	labelSegment.occupied = [Math.min(labelSegment.from, x - halfWidth), Math.max(labelSegment.to, x + halfWidth)];
	route.label = { segment: labelSegment, x };
}

function createInterval(a, b) {
	const [from, to] = [Math.min(a, b), Math.max(a, b)];
	return { from, to, length: to - from, occupied: [from, to] };
}

const getLongestSegment = (segments) => segments.reduce((a, b) => (a.length > b.length ? a : b));

// Assigns each of `intervals` the lowest free `level` above all intervals that it encloses.
function assignLevels(intervals, gap) {
	const assigned = [];
	for (const interval of intervals.toSorted((a, b) => a.length - b.length)) {
		const colliding = assigned.filter(
			({ occupied }) => occupied[0] < interval.occupied[1] + gap && interval.occupied[0] < occupied[1] + gap,
		);
		const enclosed = colliding.filter(({ from, to }) => interval.from <= from && to <= interval.to);
		interval.level = Math.max(0, ...enclosed.map(({ level }) => level + 1));
		while (colliding.some(({ level }) => level === interval.level)) interval.level++;
		assigned.push(interval);
	}
}

// Shifts a label along its segment if that avoids the vertical segments of higher arcs.
function adjustLabelPosition({ label, labelWidth }, endpoints) {
	const { line, level, from, to } = label.segment;
	const clearance = labelWidth / 2 + SEGMENT_GAP_PX;
	const verticalXs = endpoints
		.filter(({ segment }) => segment.line === line && segment.level > level)
		.map(({ x }) => x);
	const [bestX] = [label.x, ...verticalXs.flatMap((x) => [x - clearance, x + clearance])]
		.filter(
			(x) =>
				from + clearance <= x &&
				x <= to - clearance &&
				verticalXs.every((verticalX) => Math.abs(verticalX - x) > clearance - 1),
		)
		.sort((a, b) => Math.abs(a - label.x) - Math.abs(b - label.x));
	label.x = bestX ?? label.x;
}
