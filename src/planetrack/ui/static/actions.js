// What the user can do to the planes. Requests go one after another, in the order they were made.

import { call } from "./api.js";
import { chooseFile } from "./files.js";
import { goTo } from "./frames.js";
import { activePlane, canEditPlane, currentQuad, dragMode, isCompositing, isDrawing, isMarkedLost, isRunning, isSettled, isWholeRange, resultAt, state, statusOf, update } from "./store.js";
import { adopt, followTracker, pollSoon } from "./sync.js";

// A run of nudges is one edit.
const NUDGE_REST_MS = 400;
const DOUBTFUL_CONFIDENCE = 0.5;
const CORNER_PLACES = [[0, 0], [1, 0], [1, 1], [0, 1]];

let queue = Promise.resolve();
let timer = null;

/** It resolves to whether the work succeeded. If not, the page shows why. */
function inTurn(work) {
  if (timer !== null) saveDraft();
  update({ error: "", saving: state.saving + 1 });
  const failed = (error) => (update({ error: error.message }), false);
  return (queue = queue
    .then(work)
    .then(() => true, failed)
    .finally(() => (update({ saving: state.saving - 1 }), pollSoon())));
}

export const edit = (path, body = {}) => inTurn(async () => adopt(await call(path, body)));

export const editPlane = (path, body) => edit(path, { plane: state.active, ...body });

export const settled = () => queue;

export const choosePlane = (active) => update({ active, tool: null, points: [], corner: null });

/** Why a tool cannot be used on this frame, if it cannot. */
function objection(tool) {
  if (state.points.length && tool === state.tool && state.pointsFrame !== state.frame) {
    return `the first points are on frame ${state.pointsFrame}: go back there, or press Esc to start again`;
  }
  if (tool !== "region" || resultAt(activePlane(), state.frame)?.quad) return "";
  return `the plane is not known on this frame: draw the region on one that has it, such as ${activePlane().reference}`;
}

export function useTool(tool) {
  const error = tool === "region" ? objection(tool) : "";
  update({ tool: error ? null : tool, points: [], corner: null, error });
  if (tool && tool !== "front" && tool !== "surface") update({ show: { ...state.show, composite: false } });
}

export const toggleTool = (tool) => canEditPlane() && useTool(state.tool === tool ? null : tool);

export function cancel() {
  if (state.points.length) update({ points: [] });
  else if (state.tool && state.planes.length) useTool(null);
  else if (state.corner !== null || state.error) update({ corner: null, error: "" });
  else if (isRunning()) stop();
}

export function undo() {
  if (state.points.length) update({ points: state.points.slice(0, -1) });
  else step("undo");
}

/** The server refuses it if this tab has not seen the latest change, which would be another tab's. */
export const step = (path) => inTurn(async () => adopt(await call(path, { edits: state.edits })));

/** A click on the picture, with a tool in hand. */
export function addPoint(point) {
  if (state.tool === "front" || state.tool === "surface") return editPlane("click", { frame: state.frame, position: point, in_front: state.tool === "front" });
  const error = objection(state.tool);
  if (error) return update({ error });
  update({ points: [...state.points, point], pointsFrame: state.frame, error });
  if (state.tool === "click") propose();
  else if (!isDrawing() && state.points.length === 4) finishPoints();
}

export async function finishPoints() {
  const { tool, points, pointsFrame: frame } = state;
  update({ busy: "Saving…" });
  const isDone = await (tool === "corners" ? addPlane(frame, points) : editPlane(tool, { frame, points }));
  update({ busy: "", points: [], tool: isDone ? null : tool });
}

async function addPlane(frame, points) {
  const isDone = await edit("add", { frame, points });
  if (isDone) update({ active: state.planes.at(-1).name });
  return isDone;
}

async function propose() {
  const { frame, points } = state;
  let quads;
  update({ busy: "Finding its outline… The first time, the segmenter is downloaded, which takes a while." });
  const isFound = await inTurn(async () => (quads = await call("propose", { frame, points })));
  if (isFound && (await addPlane(frame, quads[0]))) {
    update({ tool: null, proposals: { plane: state.active, frame, quads, index: 0 } });
  }
  update({ busy: "", points: [] });
}

export function nextProposal() {
  const { proposals } = state;
  proposals.index = (proposals.index + 1) % proposals.quads.length;
  editPlane("key", { frame: proposals.frame, points: proposals.quads[proposals.index] });
}

export const canMoveCorners = () => canEditPlane() && !activePlane().hidden && !isCompositing() && !state.tool && isSettled();

export function moveCorner(index, point) {
  const mode = dragMode();
  const isSame = (draft) => draft?.frame === state.frame && draft.plane === state.active && draft.mode === mode;
  if (timer !== null && !(isSame(state.draft) && state.draft.corner === index)) saveDraft();
  const shown = currentQuad(activePlane());
  const before = isSame(state.draft) && !state.draft.isSent ? state.draft.before : shown;
  update({ draft: { plane: state.active, frame: state.frame, quad: shown.with(index, point), before, mode, corner: index }, corner: index });
}

export function saveCorners({ plane, frame, quad, before, mode, corner }) {
  if (mode === "point") return edit("pin", { plane, frame, place: CORNER_PLACES[corner], position: quad[corner] });
  return edit(mode, { plane, frame, points: quad, before });
}

export async function saveDraft() {
  const { draft } = state;
  clearTimeout(timer);
  timer = null;
  if (!draft) return;
  draft.isSent = true;
  await saveCorners(draft);
  if (state.draft === draft) update({ draft: null });
}

addEventListener("beforeunload", () => timer !== null && saveDraft());

export function nudge(dx, dy) {
  const index = state.corner;
  if (index === null || !canMoveCorners()) return;
  if (activePlane().tracked && !resultAt(activePlane(), state.frame)?.quad) return;
  const [x, y] = currentQuad(activePlane())[index];
  moveCorner(index, [x + dx, y + dy]);
  clearTimeout(timer);
  timer = setTimeout(saveDraft, NUDGE_REST_MS);
}

export function snap() {
  if (!canMoveCorners()) return;
  const { frame, active: plane } = state;
  const points = currentQuad(activePlane());
  inTurn(async () => adopt(await call("key", { plane, frame, points: await call("snap", { frame, points }) })));
}

export const keyFrames = (plane) => [...Object.keys(plane?.keys ?? {}).map(Number), ...(plane?.pins ?? []).map(({ frame }) => frame)];

export const deleteKey = () => activePlane() && editPlane("key", { frame: state.frame, points: null });

/** The range or, if that is the whole clip, this frame. On a marked frame, it takes that stretch back. */
export function markLost() {
  if (!canEditPlane() || !activePlane().tracked) return;
  const marked = isMarkedLost(activePlane(), state.frame);
  editPlane("lost", { frames: marked ?? (isWholeRange() ? [state.frame, state.frame] : state.range), lost: !marked });
}

export function track() {
  if (!canEditPlane() || isRunning()) return;
  const [first, last] = state.range;
  useTool(null);
  inTurn(async () => {
    // An open end lets the tracker tell a movie that is cut short from one that ends.
    await call("track", { plane: state.active, frames: [first, last === state.clip.last ? null : last] });
    followTracker();
  });
}

export const stop = () => inTurn(() => call("stop", {}));

export function setRange(end, frame) {
  const range = state.range.with(end, Math.min(Math.max(frame, state.clip.first), state.clip.last));
  if (range[0] > range[1]) range[1 - end] = end ? state.clip.first : state.clip.last;
  update({ range });
}

/** The first frame of each stretch that is not tracked with confidence. */
export function doubtfulFrames(plane) {
  const isDoubtful = (result) => statusOf(result) !== "tracked" || result.confidence < DOUBTFUL_CONFIDENCE;
  const doubts = plane.results.map(({ frame }) => isDoubtful(resultAt(plane, frame)));
  return plane.results.filter((_, index) => doubts[index] && !doubts[index - 1]).map(({ frame }) => frame);
}

/** To the nearest of some frames in a direction, going round the end. */
export function jumpAmong(frames, direction) {
  const ordered = frames.toSorted((a, b) => direction * (a - b));
  if (ordered.length) goTo(ordered.find((frame) => direction * (frame - state.frame) > 0) ?? ordered[0]);
}

export const chooseLens = () =>
  chooseFile("Choose the camera's calibration", ["calibration", "track"], async ({ path }) => {
    adopt(await call("lens", { plane: state.active, path }));
  });

export const chooseInsert = (view = "insert") =>
  chooseFile("Choose a picture or a movie to insert", ["movie", "sequence", "image"], async (choice) => {
    adopt(await call("insert", choice));
    update({ show: { ...state.show, [view]: true, grid: false } });
  });

export function toggle(name) {
  if (["insert", "composite"].includes(name) && !state.insert) chooseInsert(name);
  else update({ show: { ...state.show, [name]: !state.show[name] } });
}
