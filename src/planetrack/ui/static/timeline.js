// A row for each plane, with its status and confidence through the clip and its keys; the range; and the playhead.

import { choosePlane, setRange } from "./actions.js";
import { $, clamp, colour, element, freshContext, set } from "./dom.js";
import { goTo } from "./frames.js";
import { colourOf, onPaint, resultAt, state, statusOf, update } from "./store.js";

const RULER_PX = 22;
const ROW_PX = { most: 34, least: 14, all: 96 };
const TICK_SPACING_PX = { frames: 70, timecode: 110 };
const HANDLE_PX = 8;
const MIN_BAR = 0.15;
const MIN_FRAMES = 10;
const ZOOM_PER_WHEEL_PX = 0.003;
const SEVERITY = { tracked: 0, stale: 1, coarse: 2, lost: 3 };

const canvas = $("timeline");
// The frames in view. They need not be whole.
const seen = { clip: null, first: 0, count: 1, frame: null };
let heldEnd = null;

const frameCount = () => state.clip.last - state.clip.first + 1;
const rowHeight = () => clamp(Math.floor(ROW_PX.all / (state.planes.length + 1)), ROW_PX.least, ROW_PX.most);
const xOf = (frame) => ((frame - seen.first) / seen.count) * canvas.clientWidth;
const frameAt = (x) => seen.first + (x / canvas.clientWidth) * seen.count;
const rangeEdges = () => [xOf(state.range[0]), xOf(state.range[1] + 1)];

/** Hours, minutes, seconds and frames since frame 0, with no frames dropped. */
export function timecode(frame) {
  const rate = Math.max(Math.round(state.clip.rate), 1);
  const seconds = Math.floor(frame / rate);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60, frame % rate];
  return parts.map((part) => String(part).padStart(2, "0")).join(":");
}

function showFrames(first, count) {
  seen.count = clamp(count, Math.min(MIN_FRAMES, frameCount()), frameCount());
  seen.first = clamp(first, state.clip.first, state.clip.last + 1 - seen.count);
}

export function zoomTimeline(factor, about = state.frame + 0.5) {
  const count = clamp(seen.count / factor, Math.min(MIN_FRAMES, frameCount()), frameCount());
  showFrames(about - ((about - seen.first) * count) / seen.count, count);
  update();
}

function ruler(context) {
  const { timecode: isTimecode } = state.show;
  const least = (TICK_SPACING_PX[isTimecode ? "timecode" : "frames"] * seen.count) / canvas.clientWidth;
  const unit = isTimecode && least > state.clip.rate / 2 ? Math.max(Math.round(state.clip.rate), 1) : 1;
  const power = unit * 10 ** Math.max(Math.floor(Math.log10(least / unit)), 0);
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
  Object.assign(context, { fillStyle: colour("dim"), font: "10px Inter, system-ui, sans-serif" });
  for (let frame = Math.ceil(seen.first / step) * step; frame < seen.first + seen.count; frame += step) {
    context.fillRect(Math.round(xOf(frame + 0.5)), RULER_PX - 6, 1, 5);
    context.fillText(isTimecode ? timecode(frame) : frame, xOf(frame + 0.5) + 7, RULER_PX - 8);
  }
}

/** Where frames share a column, the worst of them shows, so that one bad frame in thousands is seen. */
function bars(context, plane, top, height) {
  const together = Math.ceil(seen.count / canvas.clientWidth);
  const badness = (result) => SEVERITY[statusOf(result)] - result.confidence / 2;
  for (let frame = Math.floor(seen.first); frame < seen.first + seen.count; frame += together) {
    const results = Array.from({ length: together }, (_, index) => resultAt(plane, frame + index)).filter(Boolean);
    if (!results.length) continue;
    const worst = results.reduce((a, b) => (badness(b) > badness(a) ? b : a));
    const [left, right] = [frame, frame + together].map((each) => Math.round(xOf(each)));
    const breadth = right - left - (right - left > 12);
    const tall = height * Math.max(worst.confidence, MIN_BAR);
    Object.assign(context, { fillStyle: colour(statusOf(worst)), globalAlpha: statusOf(worst) === "tracked" ? 0.15 : 0.4 });
    context.fillRect(left, top, breadth, height);
    context.globalAlpha = statusOf(worst) !== "tracked" ? 0.9 : plane.name === state.active ? 0.5 : 0.25;
    context.fillRect(left, top + height - tall, breadth, tall);
  }
  context.globalAlpha = 1;
}

/** A whole key is filled, and a key of single points is hollow. */
function keys(context, plane, y) {
  const frames = [...Object.keys(plane.keys).map(Number), ...plane.pins.map(({ frame }) => frame)];
  for (const frame of frames) {
    context.beginPath();
    [[0, -6], [5, 0], [0, 6], [-5, 0]].forEach(([dx, dy]) => context.lineTo(xOf(frame + 0.5) + dx, y + dy));
    context.closePath();
    const [fillStyle, strokeStyle] = (frame in plane.keys ? ["key", "ground"] : ["ground", "key"]).map(colour);
    Object.assign(context, { fillStyle, strokeStyle }).fill();
    context.stroke();
  }
}

function range(context, height) {
  const [left, right] = rangeEdges();
  context.fillStyle = "#1c1c1cb0";
  context.fillRect(0, RULER_PX, Math.max(left, 0), height);
  context.fillRect(right, RULER_PX, canvas.clientWidth, height);
  context.fillStyle = colour("accent");
  context.fillRect(left, 0, right - left, 2);
  context.fillRect(left, 0, 4, RULER_PX - 2);
  context.fillRect(right - 4, 0, 4, RULER_PX - 2);
}

function lanes(height) {
  const list = $("lanes");
  while (list.childElementCount > state.planes.length) list.lastChild.remove();
  while (list.childElementCount < state.planes.length) list.append(element("div"));
  state.planes.forEach((plane, index) => {
    const lane = list.children[index];
    set(lane, { textContent: plane.name, className: plane.name === state.active ? "" : "dim" });
    Object.assign(lane.style, { lineHeight: `${height - 2}px`, borderColor: colourOf(plane) });
    lane.onclick = () => choosePlane(plane.name);
  });
}

onPaint(() => {
  if (!state.clip || !canvas.clientWidth) return;
  if (seen.clip !== state.clip.number) showFrames(state.clip.first, frameCount());
  const hasLeft = state.frame !== seen.frame && (state.frame + 1 <= seen.first || state.frame >= seen.first + seen.count);
  if (hasLeft) showFrames(state.frame - seen.count / 2, seen.count);
  Object.assign(seen, { clip: state.clip.number, frame: state.frame });

  const row = rowHeight();
  const height = RULER_PX + row * Math.max(state.planes.length, 1);
  canvas.style.height = `${height}px`;
  lanes(row);
  const context = freshContext(canvas);
  Object.assign(context, { fillStyle: colour("ground") }).fillRect(0, RULER_PX, canvas.clientWidth, height);
  ruler(context);
  state.planes.forEach((plane, index) => bars(context, plane, RULER_PX + index * row, row - 2));
  Object.assign(context, { fillStyle: "#4a4a4a" }).fillRect(0, RULER_PX - 1, xOf(state.proxied), 1);
  range(context, height);
  Object.assign(context, { fillStyle: colour("text") }).fillRect(Math.round(xOf(state.frame + 0.5)) - 1, 0, 2, height);
  state.planes.forEach((plane, index) => keys(context, plane, RULER_PX + (index + 0.5) * row - 1));
  set("timeline-fit", { disabled: seen.count === frameCount() });
});

/** Which end of the range, 0 or 1, has its handle under the pointer. */
function endAt({ offsetX, offsetY }) {
  const end = rangeEdges().findIndex((x) => Math.abs(x - offsetX) <= HANDLE_PX);
  return offsetY < RULER_PX && end >= 0 ? end : null;
}

function drag(event) {
  const at = frameAt(event.offsetX);
  if (heldEnd === null) goTo(Math.floor(at), { scrubbing: event.type === "pointermove" });
  else setRange(heldEnd, heldEnd ? Math.max(Math.round(at) - 1, state.range[0]) : Math.min(Math.round(at), state.range[1]));
}

canvas.addEventListener("pointerdown", (event) => {
  document.activeElement.blur();
  canvas.setPointerCapture(event.pointerId);
  heldEnd = endAt(event);
  if (heldEnd === null) drag(event);
});
canvas.addEventListener("pointermove", (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) drag(event);
  else canvas.style.cursor = endAt(event) === null ? "" : "col-resize";
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const across = event.deltaX || (event.shiftKey ? event.deltaY : 0);
  if (!across) return zoomTimeline(Math.exp(-event.deltaY * ZOOM_PER_WHEEL_PX), frameAt(event.offsetX));
  showFrames(frameAt(across), seen.count);
  update();
}, { passive: false });
$("timeline-fit").onclick = () => zoomTimeline(0);
