// The panel's sections for tracking, repairing and reviewing.

import { chooseLens, deleteKey, doubtfulFrames, editPlane, jumpAmong, keyFrames, markLost, setRange, stop, toggle, toggleTool, track } from "./actions.js";
import { openDelivery } from "./deliver.js";
import { $, element, set } from "./dom.js";
import { progressText, showProgress } from "./progress.js";
import { activePlane, canEditPlane, isAdding, isMarkedLost, isRunning, isWholeRange, onPaint, state, statusOf, update } from "./store.js";

const VIEWS = ["grid", "insert", "stable", "support", "composite"];
const MODES = ["key", "point", "quad"];
const SETTINGS = ["method", "motion", "fill-gaps", "smoothing"];

function saveSettings() {
  const [method, motion, gaps, smoothing] = SETTINGS.map((id) => $(id).value);
  editPlane("settings", { method, motion, fill_gaps: Number(gaps), smoothing: Number(smoothing) });
}

$("track").onclick = () => (isRunning() ? stop() : track());
SETTINGS.forEach((id) => ($(id).onchange = saveSettings));
$("in").onchange = ({ target }) => setRange(0, target.value ? Math.round(target.value) : state.clip.first);
$("out").onchange = ({ target }) => setRange(1, target.value ? Math.round(target.value) : state.clip.last);
$("whole-range").onclick = () => update({ range: [state.clip.first, state.clip.last] });
$("region").onclick = () => toggleTool("region");
$("clear-region").onclick = () => editPlane("region", { frame: state.frame, points: null });
$("holdout").onclick = () => toggleTool("holdout");
$("clear-holdouts").onclick = () => editPlane("holdout", { frame: state.frame, points: null });
$("lens").onclick = chooseLens;
$("clear-lens").onclick = () => editPlane("lens", { path: null });
$("mark-lost").onclick = markLost;
MODES.forEach((mode) => ($(`mode-${mode}`).onclick = () => update({ mode })));
VIEWS.forEach((name) => ($(`show-${name}`).onclick = () => toggle(name)));
$("doubtful").onclick = () => jumpAmong(doubtfulFrames(activePlane()), 1);
$("delete-key").onclick = deleteKey;
$("render").onclick = () => openDelivery("render");
$("export").onclick = () => openDelivery("export");

/** Whether some of the range still waits to be tracked. */
export const needsTracking = ({ results, stale }) =>
  stale > 0 || results[0].frame > state.range[0] || results.at(-1).frame < state.range[1];

function summary(plane) {
  if (isRunning()) return progressText(state.job);
  if (!plane?.tracked) return "";
  const counts = { tracked: 0, coarse: 0, lost: 0, stale: 0 };
  plane.results.forEach((result) => counts[statusOf(result)]++);
  const parts = Object.entries(counts).filter(([, count]) => count);
  return parts.map(([status, count]) => `${count} ${status === "stale" ? "to track" : status}`).join(" · ");
}

onPaint(() => {
  if (!state.clip || state.redraw) return;
  if (!$("method").length) {
    $("method").append(...state.choices.methods.map((name) => element("option", {}, name)));
    $("motion").append(...state.choices.motions.map((name) => element("option", {}, name)));
  }
  const plane = activePlane();
  const isDone = plane && !needsTracking(plane);
  const isLocked = !canEditPlane();
  const frames = isWholeRange() ? "" : ` ${state.range.join("–")}`;
  set("with-plane", { disabled: !plane || (isAdding() && !isRunning()) });
  set("track", {
    textContent: isRunning() ? "Stop" : `Track${frames}${isDone ? " again" : ""}`,
    className: isRunning() || (isDone && !plane.outdated) ? "wide" : "wide primary",
    disabled: state.job?.state === "stopping" || (!isRunning() && isLocked),
  });
  showProgress("progress", isRunning());
  set("summary", { textContent: summary(plane) });
  set("in", { value: state.range[0] });
  set("out", { value: state.range[1] });
  set("whole-range", { disabled: isWholeRange() });
  VIEWS.forEach((name) => set(`show-${name}`, { ariaPressed: Boolean(state.show[name] && plane) }));
  MODES.forEach((mode) => set(`mode-${mode}`, { ariaPressed: state.mode === mode, disabled: isLocked || !plane.tracked }));
  set("show-composite", { disabled: !plane?.tracked });
  set("track-command", { textContent: plane?.command ?? "" });
  const isWaiting = !plane?.tracked || (isRunning() && state.job.kind !== "render");
  set("render", { disabled: isWaiting, className: isDone ? "primary tracking" : "tracking" });
  set("export", { disabled: isWaiting || isRunning() });
  if (!plane) return;
  const values = [plane.settings.method, plane.settings.motion, plane.settings.fill_gaps, plane.smoothing];
  SETTINGS.forEach((id, index) => set(id, { value: values[index], disabled: isLocked }));
  for (const tool of ["region", "holdout"]) set(tool, { ariaPressed: state.tool === tool, disabled: isLocked });
  set("clear-region", { disabled: isLocked || !plane.region });
  set("clear-holdouts", { disabled: isLocked || !plane.hasHoldouts });
  set("lens", { textContent: plane.lens ? `Lens: ${plane.lens}` : "Load calibration…", disabled: isLocked });
  set("clear-lens", { disabled: isLocked || !plane.lens });
  set("mark-lost", {
    textContent: isMarkedLost(plane, state.frame) ? "Unmark lost" : `Mark ${frames.trim() || "frame"} lost`,
    disabled: isLocked || !plane.tracked,
  });
  set("doubtful", { disabled: !plane.tracked || !doubtfulFrames(plane).length });
  const isOnlyKey = state.frame in plane.keys && Object.keys(plane.keys).length < 2;
  set("delete-key", { disabled: isLocked || isOnlyKey || !keyFrames(plane).includes(state.frame) });
});
