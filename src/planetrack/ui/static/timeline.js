// The active plane's status and confidence through the clip, its keys, and the playhead.

import { $, colour, freshContext } from "./dom.js";
import { goTo } from "./frames.js";
import { activePlane, onPaint, resultAt, state, statusOf } from "./store.js";

const RULER_PX = 20;
const TICK_SPACING_PX = 70;
const MIN_BAR = 0.15;
const SEVERITY = { tracked: 0, stale: 1, coarse: 2, lost: 3 };

const canvas = $("timeline");
const frameCount = () => state.clip.last - state.clip.first + 1;

function ruler(context, xOf, width) {
  const least = (TICK_SPACING_PX * frameCount()) / width;
  const power = 10 ** Math.max(Math.floor(Math.log10(least)), 0);
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
  Object.assign(context, { fillStyle: colour("dim"), font: "10px Inter, system-ui, sans-serif" });
  for (let frame = Math.ceil(state.clip.first / step) * step; frame <= state.clip.last; frame += step) {
    context.fillRect(Math.round(xOf(frame + 0.5)), RULER_PX - 5, 1, 4);
    context.fillText(frame, xOf(frame + 0.5) + 8, RULER_PX - 6);
  }
}

/** Where frames share a column, the worst of them shows, so that one bad frame in thousands is seen. */
function bars(context, plane, xOf, width, height) {
  const together = Math.ceil(frameCount() / width);
  const badness = (result) => SEVERITY[statusOf(result)] - result.confidence / 2;
  for (let frame = state.clip.first; frame <= state.clip.last; frame += together) {
    const results = Array.from({ length: together }, (_, index) => resultAt(plane, frame + index)).filter(Boolean);
    if (!results.length) continue;
    const worst = results.reduce((a, b) => (badness(b) > badness(a) ? b : a));
    const [left, right] = [frame, frame + together].map((each) => Math.round(xOf(each)));
    const breadth = right - left - (right - left > 6);
    const tall = (height - RULER_PX) * Math.max(worst.confidence, MIN_BAR);
    Object.assign(context, { fillStyle: colour(statusOf(worst)), globalAlpha: 0.22 });
    context.fillRect(left, RULER_PX, breadth, height);
    context.globalAlpha = statusOf(worst) === "tracked" ? 0.5 : 0.9;
    context.fillRect(left, height - tall, breadth, tall);
  }
  context.globalAlpha = 1;
}

function diamond(context, x, y) {
  [[0, -6], [5, 0], [0, 6], [-5, 0]].forEach(([dx, dy]) => context.lineTo(x + dx, y + dy));
  Object.assign(context, { fillStyle: colour("key") }).fill();
  context.beginPath();
}

onPaint(() => {
  if (!state.clip || state.redraw) return;
  const context = freshContext(canvas);
  const { width, height } = canvas.getBoundingClientRect();
  const xOf = (frame) => ((frame - state.clip.first) / frameCount()) * width;
  const plane = activePlane();
  Object.assign(context, { fillStyle: colour("ground") }).fillRect(0, RULER_PX, width, height);
  ruler(context, xOf, width);
  if (plane) bars(context, plane, xOf, width, height);
  Object.assign(context, { fillStyle: "#4a4a4a" }).fillRect(0, RULER_PX - 1, xOf(state.proxied), 1);
  context.fillStyle = "#1c1c1cc0";
  context.fillRect(0, 0, xOf(state.range[0]), height);
  context.fillRect(xOf(state.range[1] + 1), 0, width, height);
  Object.assign(context, { fillStyle: colour("text") }).fillRect(Math.round(xOf(state.frame + 0.5)) - 1, 0, 2, height);
  for (const frame of Object.keys(plane?.keys ?? {})) diamond(context, xOf(Number(frame) + 0.5), RULER_PX + 8);
});

function scrub(event) {
  const box = canvas.getBoundingClientRect();
  const frame = state.clip.first + Math.floor(((event.clientX - box.left) / box.width) * frameCount());
  goTo(frame, { scrubbing: event.type === "pointermove" });
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  scrub(event);
});
canvas.addEventListener("pointermove", (event) => canvas.hasPointerCapture(event.pointerId) && scrub(event));
