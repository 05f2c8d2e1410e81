// All that the page knows. A change repaints it once, before the next screen refresh.

export const state = {
  // From the server.
  revision: -1,
  choices: null,
  clip: null,
  planes: [],
  redraw: null, // {dataset, labels, summary}, if the page is redrawing a benchmark's labels, each as a clip.
  edits: 0, // How many changes all tabs have made.
  overtaken: null, // "changed" or "removed", if another program has done that to the track file.
  mismatch: null, // {message, canLocate, canRestart}, for footage and a track file that do not go together.
  notices: [], // The library's warnings.
  job: null,
  live: new Map(), // The running job's results, by frame.
  proxied: 0, // The first frame that has no proxy yet.
  // The frame that was asked for, and the picture on screen. Outlines are always drawn for the latter.
  frame: 0,
  shown: null,
  playing: false,
  following: false, // Whether the viewer keeps up with the tracker.
  range: [0, 0],
  active: null, // A plane's name.
  corner: null,
  tool: null, // "corners" or "click" for a new plane; "key", "region", "holdout", "front" or "surface" for the active one.
  points: [], // Clicked so far with the tool,
  pointsFrame: 0, // on this frame.
  mode: "key", // What dragging does: it sets a "key", keys one "point", or moves the "quad" in every frame.
  draft: null, // {plane, frame, quad, before, mode, corner} of corners that were moved and are not saved yet.
  pull: null, // {from, to} of a point of the plane that is being dragged.
  details: null, // {plane, frame, holdouts, support}.
  proposals: null, // {plane, frame, quads, index} from a click.
  pointer: null, // In the window's pixels.
  show: { grid: true, insert: false, stable: false, support: false, composite: false, timecode: false },
  dismissed: [], // Of the notices.
  forms: {}, // What was last typed for each kind of export and render.
  insertPicture: null,
  composite: null, // {plane, frame}, with a bitmap or a problem.
  compositing: false, // Whether one is on its way.
  saving: 0,
  busy: "",
  error: "",
  offline: "",
  unsaved: false, // Whether an edit never reached the server.
};

// None is green or grey, as screens and walls are.
const PALETTE = ["#ffd23f", "#ff5fd2", "#45c8ff", "#ff8a4c", "#b79cff", "#ffffff"];

const painters = [];
let scheduled = false;

export const onPaint = (painter) => painters.push(painter);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    painters.forEach((paint) => paint());
  });
}

export const activePlane = () => state.planes.find((plane) => plane.name === state.active);

export const isRunning = (job = state.job) => job?.state === "running" || job?.state === "stopping";

/** Corrections may go on while the frames around a key are tracked again, but not during other jobs. */
export const canEdit = () => !state.busy && !state.offline && (!isRunning() || state.job.kind === "retrack");

export const canEditPlane = () => canEdit() && Boolean(activePlane()) && !activePlane().locked;

export const colourOf = (plane) => plane.colour ?? PALETTE[state.planes.indexOf(plane) % PALETTE.length];

export const isWholeRange = () => state.range[0] === state.clip.first && state.range[1] === state.clip.last;

export const isMarkedLost = (plane, frame) => plane.markedLost?.find(([first, last]) => first <= frame && frame <= last);

export const isDrawing = () => state.tool === "region" || state.tool === "holdout";

/** Where the plane has no quad, there is nothing to move but a whole key. */
export const dragMode = () => (activePlane()?.tracked && resultAt(activePlane(), state.frame)?.quad ? state.mode : "key");

export const isAdding = () => state.tool === "corners" || state.tool === "click";

export const isSettled = () => state.shown?.frame === state.frame && !state.playing;

export const isCompositing = () => state.show.composite && state.insert && activePlane()?.tracked;

/** The latest composite, if it is of the picture on screen. */
export function currentComposite() {
  const { composite } = state;
  return isCompositing() && composite?.plane === state.active && composite.frame === shownFrame() ? composite : null;
}

export const shownFrame = () => state.shown?.frame ?? state.frame;

export function resultAt(plane, frame) {
  const live = state.job?.plane === plane.name && !(frame in plane.keys) && state.live.get(frame);
  return live || plane.results[frame - plane.results[0].frame];
}

/** "tracked", "coarse" or "lost"; or "stale" for a frame that waits to be tracked. */
export const statusOf = (result) =>
  !result || (result.status === "coarse" && result.confidence === 0) ? "stale" : result.status;

/** The plane's saved corners on this frame or, failing that, on the nearest that has any. */
export function nearestQuad(plane, frame) {
  const own = resultAt(plane, frame)?.quad;
  if (own) return own;
  const away = (result) => Math.abs(result.frame - frame);
  const nearest = plane.results.reduce((best, each) => (each.quad && (!best || away(each) < away(best)) ? each : best), null);
  return nearest?.quad ?? plane.keys[plane.reference];
}

export function currentQuad(plane) {
  const { draft } = state;
  return draft?.plane === plane.name && draft.frame === shownFrame() ? draft.quad : nearestQuad(plane, shownFrame());
}
