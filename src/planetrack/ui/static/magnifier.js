// A close view of the corner that is being placed or moved.

import { $, colour, freshContext, set } from "./dom.js";
import { footageFromSquare } from "./stage.js";
import { activePlane, currentQuad, isSettled, onPaint, state } from "./store.js";
import { toFootage, toScreen, view } from "./view.js";

const GAP_PX = 36;
const HINT_PX = 44;
const MIN_SCALE = 7;

/** The point to show, and those that lines run to from it. */
function subject() {
  const plane = activePlane();
  if (state.tool) {
    const isPlacing = state.tool !== "click" && state.pointer;
    return isPlacing && { centre: toFootage(state.pointer), joined: state.points.slice(-1) };
  }
  if (!plane || state.corner === null) return null;
  const quad = currentQuad(plane);
  return { centre: quad[state.corner], joined: [1, 3].map((step) => quad[(state.corner + step) % 4]) };
}

onPaint(() => {
  const canvas = $("magnifier");
  const wanted = state.shown?.bitmap && isSettled() && subject();
  set(canvas, { hidden: !wanted });
  if (!wanted) return;
  const side = canvas.clientWidth;
  const box = $("window").getBoundingClientRect();
  const [x, y] = toScreen(wanted.centre);
  // On the side away from the rest of the quad, where there is room.
  const beside = (at, axis, low, high) => {
    const inward = wanted.joined.reduce((sum, point) => sum + point[axis] - wanted.centre[axis], 0);
    const [before, after] = [at - GAP_PX - side, at + GAP_PX];
    return Math.round(before < low || (inward < 0 && after + side < high) ? after : before);
  };
  canvas.style.translate = `${beside(x, 0, box.left, box.right)}px ${beside(y, 1, box.top + HINT_PX, box.bottom)}px`;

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
