// Outlines, the grid, handles and names, over the picture.

import { $, colour, freshContext } from "./dom.js";
import { between, product, quadFromSquare, warp } from "./matrix.js";
import { activePlane, currentQuad, onPaint, resultAt, shownFrame, state, statusOf } from "./store.js";
import { screenFromFootage } from "./view.js";

const GRID_CELLS = 8;
const HANDLE_PX = 7;
const DASHED = [6, 5];
const GUIDE = "#8fd0ff";

function trace(context, points, closed) {
  points.forEach((point, index) => (index ? context.lineTo(...point) : context.moveTo(...point)));
  if (closed) context.closePath();
}

/** With a dark edge, to show on any picture. */
function stroke(context, style, width = 1.25, dash = []) {
  context.setLineDash([]);
  Object.assign(context, { strokeStyle: dash.length ? "#000c" : "#0006", lineWidth: width + 1.5 }).stroke();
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
    stroke(context, own, index === selected ? 2 : 1.25);
    label(context, index + 1, [x + (x > middle[0] ? 15 : -15), y + (y > middle[1] ? 14 : -14)], own);
  });
}

function grid(context, screenFromSquare) {
  for (let line = 1; line < GRID_CELLS; line++) {
    const at = line / GRID_CELLS;
    trace(context, [[at, 0], [at, 1]].map((point) => warp(screenFromSquare, point)));
    trace(context, [[0, at], [1, at]].map((point) => warp(screenFromSquare, point)));
  }
  context.globalAlpha = 0.55;
  stroke(context, colour("key"), 0.75);
  context.globalAlpha = 1;
}

function drawPlane(context, plane, onScreen) {
  const isActive = plane === activePlane() && (!state.tool || state.tool === "region");
  const result = resultAt(plane, shownFrame());
  if (!result?.quad && (!isActive || state.playing)) return;
  const quad = currentQuad(plane);
  const corners = quad.map((point) => warp(onScreen, point));
  const style = !isActive ? "#fff9" : colour(statusOf(result));
  if (plane.original) {
    trace(context, plane.original.map((point) => warp(onScreen, point)), true);
    stroke(context, GUIDE, 1, DASHED);
  }
  if (isActive && state.show.grid && result?.quad && !state.redraw) grid(context, product(onScreen, quadFromSquare(quad)));
  if (isActive && state.show.insert && state.playing) return;
  trace(context, corners, true);
  stroke(context, style, 1.25, result?.quad ? [] : DASHED);
  if (plane.region && isActive && !state.tool) {
    const screenFromReference = product(onScreen, between(plane.keys[plane.reference], quad));
    trace(context, plane.region.map((point) => warp(screenFromReference, point)), true);
    stroke(context, GUIDE, 2, DASHED);
  }
  if (isActive && !state.playing && !state.tool) handles(context, corners, style, state.corner);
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
  state.planes.forEach((plane) => drawPlane(context, plane, onScreen));
  if (state.points.length) {
    const clicked = state.points.map((point) => warp(onScreen, point));
    trace(context, state.pointer ? [...clicked, state.pointer] : clicked);
    stroke(context, colour("accent"));
    handles(context, clicked, colour("accent"));
  }
});
