// A close view of the corner that is being placed or moved.

import { $, colour, freshContext, set } from "./dom.js";
import { footageFromSquare } from "./stage.js";
import { activePlane, currentQuad, isCompositing, isSettled, onPaint, state } from "./store.js";
import { toFootage, toScreen, view } from "./view.js";

const GAP_PX = 36;
const HINT_PX = 44;
const DOCK_MARGIN_PX = 12;
const MIN_SCALE = 7;

/** The point to show, and those that lines run to from it. */
function subject() {
  const plane = activePlane();
  if (state.tool) {
    const isPlacing = state.tool !== "click" && !isCompositing() && state.pointer;
    return isPlacing && { centre: toFootage(state.pointer), joined: state.points.slice(-1) };
  }
  if (state.pull) return { centre: state.pull.to, joined: [state.pull.from] };
  if (!plane || plane.hidden || isCompositing() || state.corner === null) return null;
  const quad = currentQuad(plane);
  return { centre: quad[state.corner], joined: [1, 3].map((step) => quad[(state.corner + step) % 4]) };
}

/** Whether two convex polygons overlap: no side of either parts them. */
function overlap(one, other) {
  const parts = (polygon) => polygon.some(([x, y], index) => {
    const [nextX, nextY] = polygon[(index + 1) % polygon.length];
    const [first, second] = [one, other].map((points) => points.map((point) => point[0] * (nextY - y) - point[1] * (nextX - x)));
    return Math.max(...first) < Math.min(...second) || Math.max(...second) < Math.min(...first);
  });
  return !parts(one) && !parts(other);
}

/** Beside the point and clear of the quad, if there is room. Otherwise, and while the quad is unknown, over the panel. */
function placeFor([x, y], side) {
  const box = $("window").getBoundingClientRect();
  const quad = state.tool ? null : currentQuad(activePlane()).map(toScreen);
  const isClear = ([left, top]) =>
    left >= box.left && left + side <= box.right && top >= box.top + HINT_PX && top + side <= box.bottom &&
    !overlap(quad, [[left, top], [left + side, top], [left + side, top + side], [left, top + side]]);
  const around = [x - GAP_PX - side, x + GAP_PX].flatMap((left) => [y - GAP_PX - side, y + GAP_PX].map((top) => [left, top]));
  return (quad && around.find(isClear)) ?? [(box.right + innerWidth - side) / 2, box.bottom - side - DOCK_MARGIN_PX];
}

onPaint(() => {
  const canvas = $("magnifier");
  const wanted = state.shown?.bitmap && isSettled() && subject();
  set(canvas, { hidden: !wanted });
  if (!wanted) return;
  const side = canvas.clientWidth;
  canvas.style.translate = placeFor(toScreen(wanted.centre), side).map((value) => `${Math.round(value)}px`).join(" ");

  const context = freshContext(canvas);
  const scale = Math.max(MIN_SCALE, 2 * view.scale);
  const inside = ([px, py]) => [
    side / 2 + (px - wanted.centre[0]) * scale * state.clip.aspect,
    side / 2 + (py - wanted.centre[1]) * scale,
  ];
  const [width, , left, , height, top] = footageFromSquare();
  context.imageSmoothingEnabled = false;
  context.drawImage($("picture"), ...inside([left, top]), width * scale * state.clip.aspect, height * scale);
  for (const point of wanted.joined) {
    context.moveTo(side / 2, side / 2);
    context.lineTo(...inside(point));
  }
  Object.assign(context, { strokeStyle: colour("accent") }).stroke();
  context.beginPath();
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    context.moveTo(side / 2 + 3 * dx, side / 2 + 3 * dy);
    context.lineTo(side / 2 + 14 * dx, side / 2 + 14 * dy);
  }
  Object.assign(context, { strokeStyle: "#000a", lineWidth: 3 }).stroke();
  Object.assign(context, { strokeStyle: colour("key"), lineWidth: 1 }).stroke();
});
