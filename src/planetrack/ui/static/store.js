// All that the page knows. A change repaints it once, before the next screen refresh.

export const state = {
  // From the server.
  revision: -1,
  choices: null,
  clip: null,
  planes: [],
  redraw: null, // {dataset, labels, summary}, if the page is redrawing a benchmark's labels, each as a clip.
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
  tool: null, // "corners" or "click" for a new plane; "key" or "region" for the active one.
  points: [], // Clicked so far with the tool.
  draft: null, // {plane, frame, quad} of corners that were moved and are not saved yet.
  proposals: null, // {plane, frame, quads, index} from a click.
  pointer: null, // In the window's pixels.
  show: { grid: true, insert: false, stable: false },
  insertPicture: null,
  saving: 0,
  busy: "",
  error: "",
  offline: "",
};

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

export const isAdding = () => state.tool === "corners" || state.tool === "click";

export const isSettled = () => state.shown?.frame === state.frame && !state.playing;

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
