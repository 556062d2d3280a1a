// Zones, lines and ignored areas, and the one that is being drawn.

import { sum } from "../dom.js";
import { inFractions, totalsOf } from "../shapes/tables.js";

const COLOURS = { zones: "#e2e8f0", lines: "#5eead4", ignore: "#a8b3c2" };
const OCCUPIED = "#fbbf24";
const RESTFUL = "#c4b5fd";
const DRAFT = "#22c3f5";
const ARROW_PX = 26;

const middle = (points) => [0, 1].map((axis) => sum(points.map((point) => point[axis])) / points.length);

// The arrow points the way in: upwards, for a line that was drawn from left to right.
function drawLine(pen, [from, to], colour) {
  const length = Math.hypot(to[0] - from[0], to[1] - from[1]) || 1;
  const [dx, dy] = [(to[0] - from[0]) / length, (to[1] - from[1]) / length];
  const [x, y] = middle([from, to]);
  const at = (along, inwards) => [x + along * dx + inwards * dy, y + along * dy - inwards * dx];
  const head = [at(-6, ARROW_PX - 7), at(0, ARROW_PX), at(6, ARROW_PX - 7)];
  pen.lines([[from, to], [at(0, 0), at(0, ARROW_PX)], head], colour, 2.5);
  return at;
}

function drawShape(pen, shape, result, style) {
  const { table, name, rest } = shape;
  const points = inFractions(shape.corners, result, style).map(pen.atFraction);
  const totals = totalsOf(shape, result);
  if (table === "lines") {
    drawLine(pen, points, COLOURS.lines);
    const lower = points.reduce((a, b) => (a[1] >= b[1] ? a : b));
    const counts = pen.isSmall ? [] : [`${totals.in ?? 0} in`, `${totals.out ?? 0} out`];
    pen.tag([name, ...counts], [middle([...points, lower])[0], lower[1] + 14], COLOURS.lines);
  } else if (table === "ignore") {
    pen.polygon(points, COLOURS.ignore, { fill: "#000", opacity: 0.45, dash: [5, 6], width: 1.5 });
    pen.tag([name, pen.isSmall ? null : "ignored"], middle(points), COLOURS.ignore);
  } else {
    const colour = totals.count ? OCCUPIED : rest ? RESTFUL : COLOURS.zones;
    pen.polygon(points, colour);
    pen.tag([name, totals.count ?? 0], middle(points), colour);
  }
}

export function drawShapes(pen, shapes, result, style) {
  for (const shape of shapes) drawShape(pen, shape, result, style);
}

export function drawDraft(pen, { table, corners }) {
  if (corners.length < 2) return;
  const points = corners.map(pen.atFraction);
  if (table === "lines") pen.tag(["in"], drawLine(pen, points, DRAFT)(0, ARROW_PX + 16), DRAFT);
  else pen.polygon(points, DRAFT, { opacity: 0.22 });
}
