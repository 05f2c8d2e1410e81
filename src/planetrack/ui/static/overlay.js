// Outlines, the grid, handles and names, over the picture.

import { currentDetails } from "./details.js";
import { $, colour, freshContext } from "./dom.js";
import { between, product, quadFromSquare, warp } from "./matrix.js";
import { activePlane, colourOf, currentQuad, isCompositing, isDrawing, onPaint, resultAt, shownFrame, state, statusOf } from "./store.js";
import { screenFromFootage } from "./view.js";

const GRID_CELLS = 8;
const HANDLE_PX = 7;
const DASHED = [6, 5];
const DOTTED = [2, 4];
const GUIDE = "#8fd0ff";
// A landmark that agrees with the plane by less than this is moving some other way.
const AGREES = 0.4;

function trace(context, points, closed) {
  points.forEach((point, index) => (index ? context.lineTo(...point) : context.moveTo(...point)));
  if (closed) context.closePath();
}

/** With a dark edge, to show on any picture. */
function stroke(context, style, width = 1.5, dash = []) {
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: "#000c", lineWidth: width + 2 }).stroke();
  context.setLineDash(dash);
  Object.assign(context, { strokeStyle: style, lineWidth: width }).stroke();
  context.beginPath();
}

function label(context, text, [x, y], style) {
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: "#000b", lineWidth: 3, fillStyle: style });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function handles(context, points, style, selected) {
  const middle = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
  points.forEach(([x, y], index) => {
    const own = index === selected ? colour("key") : style;
    context.arc(x, y, HANDLE_PX, 0, 2 * Math.PI);
    stroke(context, own, index === selected ? 2 : 1.5);
    label(context, index + 1, [x + (x > middle[0] ? 15 : -15), y + (y > middle[1] ? 14 : -14)], own);
  });
}

function grid(context, screenFromSquare) {
  for (let line = 1; line < GRID_CELLS; line++) {
    const at = line / GRID_CELLS;
    trace(context, [[at, 0], [at, 1]].map((point) => warp(screenFromSquare, point)));
    trace(context, [[0, at], [1, at]].map((point) => warp(screenFromSquare, point)));
  }
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: "#0004", lineWidth: 1.75 }).stroke();
  Object.assign(context, { strokeStyle: "#fff9", lineWidth: 0.75 }).stroke();
  context.beginPath();
}

function dots(context, points, style, radius) {
  for (const [x, y] of points) {
    context.moveTo(x + radius, y);
    context.arc(x, y, radius, 0, 2 * Math.PI);
  }
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: "#000d", lineWidth: 2, fillStyle: style }).stroke();
  context.fill();
  context.beginPath();
}

/** The active plane's holdouts and keyed points, and what the tracker held on to. */
function drawDetails(context, plane, placed) {
  const { holdouts = {}, support } = currentDetails() ?? {};
  for (const polygon of Object.values(holdouts)) {
    trace(context, polygon.map(placed), true);
    Object.assign(context, { fillStyle: "#e8595b38" }).fill();
    stroke(context, colour("lost"), 1.25);
    if (!state.playing) dots(context, polygon.map(placed), colour("key"), 3);
  }
  if (support && state.show.support) {
    const landmarks = (agree) => support.landmarks.filter((_, index) => support.agreement[index] >= AGREES === agree).map(placed);
    dots(context, landmarks(false), colour("lost"), 2);
    dots(context, landmarks(true), GUIDE, 2);
    dots(context, support.edges.map(placed), colour("key"), 1.75);
  }
  for (const [x, y] of (plane.pins ?? []).filter(({ frame }) => frame === shownFrame()).map(({ position }) => placed(position))) {
    trace(context, [[x, y - 6], [x + 5, y], [x, y + 6], [x - 5, y]], true);
    stroke(context, colour("key"));
  }
  if (state.pull) {
    trace(context, [state.pull.from, state.pull.to].map(placed));
    stroke(context, colour("key"));
    dots(context, [placed(state.pull.from)], colourOf(plane), 3);
  }
}

/** Nothing else is drawn over a composite, since its edges are what is being judged. */
function drawClicks(context, plane, onScreen) {
  for (const { position, in_front: isInFront } of plane.clicks.filter(({ frame }) => frame === shownFrame())) {
    dots(context, [warp(onScreen, position)], isInFront ? colour("lost") : GUIDE, 4);
  }
}

function drawPlane(context, plane, onScreen) {
  const isActive = plane === activePlane() && (!state.tool || isDrawing());
  const result = resultAt(plane, shownFrame());
  if (plane.hidden || (!result?.quad && (!isActive || state.playing))) return;
  const quad = currentQuad(plane);
  const corners = quad.map((point) => warp(onScreen, point));
  const status = statusOf(result);
  const style = result?.quad ? colourOf(plane) : colour(status);
  if (plane.original) {
    trace(context, plane.original.map((point) => warp(onScreen, point)), true);
    stroke(context, GUIDE, 1, DASHED);
  }
  if (isActive && state.show.grid && result?.quad && !state.redraw) grid(context, product(onScreen, quadFromSquare(quad)));
  if (isActive && state.show.insert && state.playing) return;
  trace(context, corners, true);
  stroke(context, style, isActive ? 2 : 1.5, status === "tracked" ? [] : result?.quad ? DASHED : DOTTED);
  if (isActive) drawDetails(context, plane, (point) => warp(onScreen, point));
  if (plane.region && isActive && !state.tool) {
    const screenFromReference = product(onScreen, between(plane.keys[plane.reference], quad));
    trace(context, plane.region.map((point) => warp(screenFromReference, point)), true);
    stroke(context, GUIDE, 2, DASHED);
  }
  if (isActive && !state.playing && !state.tool && !plane.locked) handles(context, corners, style, state.corner);
  if (state.planes.length > 1) {
    const [x, y] = warp(product(onScreen, quadFromSquare(quad)), [0.5, 0]);
    label(context, plane.name, [x, y - 12], style);
  }
}

onPaint(() => {
  if (!state.clip) return;
  const context = freshContext($("overlay"));
  Object.assign(context, { font: "600 12px Inter, system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  context.lineJoin = "round";
  const onScreen = screenFromFootage();
  if (isCompositing()) drawClicks(context, activePlane(), onScreen);
  else state.planes.forEach((plane) => drawPlane(context, plane, onScreen));
  if (state.points.length) {
    const clicked = state.points.map((point) => warp(onScreen, point));
    trace(context, state.pointer ? [...clicked, state.pointer] : clicked);
    stroke(context, colour("accent"));
    handles(context, clicked, colour("accent"));
  }
});
