// Keeping the page in step with the server: its state, its jobs, and this tab's place across a reload.

import { bitmapOf, call, request } from "./api.js";
import { $ } from "./dom.js";
import { forgetFrames, goTo, present } from "./frames.js";
import { activePlane, isAdding, isRunning, state, update } from "./store.js";
import { fit } from "./view.js";

const POLL_MS = { busy: 250, idle: 1000 };
const KEPT = ["frame", "range", "active", "show", "tool", "points", "pointsFrame", "forms", "dismissed"];

let seen = 0;
let wake = () => {};
let startedAt = 0;

export function adopt(fresh) {
  if (fresh.revision < state.revision) return;
  const isOtherClip = fresh.clip?.number !== state.clip?.number;
  const isOtherInsert = fresh.insert !== state.insert;
  const place = state.planes.indexOf(activePlane());
  const hadPlanes = state.planes.length > 0;
  update(fresh);
  if (isOtherClip && fresh.clip) begin(fresh.clip);
  if (!activePlane()) update({ active: (state.planes[place] ?? state.planes.at(-1))?.name ?? null });
  if (!state.planes.length && !isAdding()) update({ tool: "corners", points: [] });
  if (state.planes.length && !hadPlanes && !isOtherClip) update({ tool: null, points: [] });
  if (isOtherInsert) loadInsert().catch((error) => update({ error: error.message }));
}

function begin(clip) {
  const [plane] = state.planes;
  forgetFrames();
  $("deliver").close(); // It was filled in for the other clip.
  update({ shown: null, job: null, live: new Map(), proxied: 0, draft: null, corner: null, error: clip.damage ?? "" });
  update({ frame: plane?.reference ?? clip.first, range: [clip.first, clip.last], active: plane?.name });
  update({ tool: null, points: [], mode: "key", forms: {}, dismissed: [], overtaken: null, ...JSON.parse(sessionStorage.getItem(clip.file)) });
  goTo(state.frame);
  fit();
}

async function loadInsert() {
  update({ insertPicture: state.insert ? await bitmapOf(await request("insert")) : null });
}

addEventListener("pagehide", () => {
  const kept = Object.fromEntries(KEPT.map((name) => [name, state[name]]));
  if (state.clip) sessionStorage.setItem(state.clip.file, JSON.stringify(kept));
});

/** Ask now, as a job may just have begun. */
export const pollSoon = () => wake();

addEventListener("focus", pollSoon);

export function followTracker() {
  startedAt = state.frame;
  update({ following: true, playing: false, corner: null });
}

async function poll() {
  const { results, revision, ...status } = await call(`status?job=${state.job?.number ?? 0}&seen=${seen}`);
  if (revision !== state.revision) adopt(await call("state"));
  const before = state.job;
  const isNew = status.job?.number !== before?.number;
  const hasEnded = status.job && !isRunning(status.job) && (isNew || isRunning(before));
  if (isNew || hasEnded) [seen, state.live] = [0, new Map()];
  seen += results.length;
  results.forEach((result) => state.live.set(result.frame, result));
  if (Object.entries(status).some(([name, value]) => JSON.stringify(value) !== JSON.stringify(state[name]))) update(status);
  if (hasEnded) {
    const { error, kind } = status.job;
    if (error && !(kind === "render" && $("deliver").open)) update({ error: kind === "render" ? `the render failed: ${error}` : error });
    if (!state.playing) goTo(state.following && status.job.state === "done" ? startedAt : state.frame);
  } else if (state.following && isRunning()) {
    await showTrackersFrame();
  }
}

async function showTrackersFrame() {
  const response = await request("live");
  if (!response.headers.has("X-Result")) return;
  const result = JSON.parse(response.headers.get("X-Result"));
  const { frame } = result;
  const bitmap = await bitmapOf(response);
  if (!state.following) return;
  state.live.set(frame, result);
  update({ frame });
  present({ frame, bitmap, exact: false });
}

export async function keepInStep() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    await poll().catch((error) => state.offline || update({ error: error.message }));
    setTimeout(wake, isRunning() ? POLL_MS.busy : POLL_MS.idle);
    await woken;
  }
}
