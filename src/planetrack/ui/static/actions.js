// What the user can do to the planes. Requests go one after another, in the order they were made.

import { call } from "./api.js";
import { chooseFile } from "./files.js";
import { goTo } from "./frames.js";
import { activePlane, canEdit, currentQuad, isRunning, isSettled, resultAt, state, statusOf, update } from "./store.js";
import { adopt, followTracker, pollSoon } from "./sync.js";

// A run of nudges is one edit.
const NUDGE_REST_MS = 400;
const DOUBTFUL_CONFIDENCE = 0.5;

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

export const useTool = (tool) => update({ tool, points: [], corner: null, error: "" });

export function cancel() {
  if (state.points.length) update({ points: [] });
  else if (state.tool && state.planes.length) useTool(null);
  else if (state.corner !== null || state.error) update({ corner: null, error: "" });
  else if (isRunning()) stop();
}

export function undo() {
  if (state.points.length) update({ points: state.points.slice(0, -1) });
  else edit("undo");
}

/** A click on the picture, with a tool in hand. */
export function addPoint(point) {
  update({ points: [...state.points, point], error: "" });
  if (state.tool === "click") propose();
  else if (state.tool !== "region" && state.points.length === 4) finishPoints();
}

export async function finishPoints() {
  const { tool, points, frame } = state;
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

export const canMoveCorners = () => activePlane() && !state.tool && canEdit() && isSettled();

export function moveCorner(index, point) {
  if (timer !== null && (state.draft.frame !== state.frame || state.draft.plane !== state.active)) saveDraft();
  const quad = currentQuad(activePlane()).with(index, point);
  update({ draft: { plane: state.active, frame: state.frame, quad }, corner: index });
}

export async function saveDraft() {
  const { draft } = state;
  clearTimeout(timer);
  timer = null;
  if (!draft) return;
  await edit("key", { plane: draft.plane, frame: draft.frame, points: draft.quad });
  if (state.draft === draft) update({ draft: null });
}

addEventListener("beforeunload", () => timer !== null && saveDraft());

export function nudge(dx, dy) {
  if (!canMoveCorners()) return;
  const index = state.corner ?? 0;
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

export const deleteKey = () => activePlane() && editPlane("key", { frame: state.frame, points: null });

export function track() {
  if (!activePlane() || isRunning()) return;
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

export const openFootage = () =>
  chooseFile("Open footage or a track file", ["movie", "sequence", "image", "track"], async (choice) => {
    await queue;
    adopt(await call("open", choice));
  });

export const chooseInsert = () =>
  chooseFile("Choose a picture or a movie to insert", ["movie", "sequence", "image"], async (choice) => {
    adopt(await call("insert", choice));
    update({ show: { ...state.show, insert: true, grid: false } });
  });

export function toggle(name) {
  if (name === "insert" && !state.insert) chooseInsert();
  else update({ show: { ...state.show, [name]: !state.show[name] } });
}
