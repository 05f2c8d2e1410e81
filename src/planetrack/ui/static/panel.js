// The panel's sections for tracking, reviewing and delivering.

import { deleteKey, doubtfulFrames, editPlane, jumpAmong, setRange, stop, toggle, track, useTool } from "./actions.js";
import { openDelivery } from "./deliver.js";
import { $, element, set } from "./dom.js";
import { progressText, showProgress } from "./progress.js";
import { activePlane, canEdit, isAdding, isRunning, onPaint, state, statusOf } from "./store.js";

const VIEWS = ["grid", "insert", "stable"];

$("track").onclick = () => (isRunning() ? stop() : track());
$("method").onchange = $("motion").onchange = $("fill-gaps").onchange = () =>
  editPlane("settings", { method: $("method").value, motion: $("motion").value, fill_gaps: Number($("fill-gaps").value) });
$("in").onchange = ({ target }) => setRange(0, target.value ? Math.round(target.value) : state.clip.first);
$("out").onchange = ({ target }) => setRange(1, target.value ? Math.round(target.value) : state.clip.last);
$("region").onclick = () => useTool(state.tool === "region" ? null : "region");
$("clear-region").onclick = () => editPlane("region", { frame: state.frame, points: null });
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
  const isLocked = !canEdit();
  set("with-plane", { disabled: !plane || (isAdding() && !isRunning()) });
  set("track", {
    textContent: isRunning() ? "Stop" : isDone ? "Track again" : "Track",
    className: isRunning() || isDone ? "wide" : "wide primary",
    disabled: state.job?.state === "stopping",
  });
  showProgress("progress", isRunning());
  set("summary", { textContent: summary(plane) });
  set("in", { value: state.range[0] });
  set("out", { value: state.range[1] });
  VIEWS.forEach((name) => set(`show-${name}`, { ariaPressed: state.show[name] && Boolean(plane) }));
  set("track-command", { textContent: plane?.command ?? "" });
  if (!plane) return;
  set("method", { value: plane.settings.method, disabled: isLocked });
  set("motion", { value: plane.settings.motion, disabled: isLocked });
  set("fill-gaps", { value: plane.settings.fill_gaps, disabled: isLocked });
  set("region", { ariaPressed: state.tool === "region", disabled: isLocked });
  set("clear-region", { disabled: isLocked || !plane.region });
  set("doubtful", { disabled: !plane.tracked || !doubtfulFrames(plane).length });
  set("delete-key", { disabled: isLocked || !(state.frame in plane.keys) || Object.keys(plane.keys).length < 2 });
  const isWaiting = !plane.tracked || (isRunning() && state.job.kind !== "render");
  set("render", { disabled: isWaiting, className: isDone ? "primary" : "" });
  set("export", { disabled: isWaiting || isRunning() });
});
