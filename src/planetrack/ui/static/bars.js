// The header, and the transport under the picture.

import { step, toggle, undo } from "./actions.js";
import { $, counted, set } from "./dom.js";
import { goTo } from "./frames.js";
import { togglePlayback } from "./playback.js";
import { isRedrawn } from "./redraw.js";
import { activePlane, canEdit, isMarkedLost, onPaint, resultAt, shownFrame, state, statusOf } from "./store.js";
import { timecode } from "./timeline.js";
import { actualPixels, fit, magnification, toFootage } from "./view.js";

$("undo").onclick = undo;
$("redo").onclick = () => step("redo");
$("back").onclick = () => goTo(state.frame - 1);
$("forward").onclick = () => goTo(state.frame + 1);
$("play").onclick = togglePlayback;
$("frame").onchange = ({ target }) => target.value && goTo(target.valueAsNumber);
$("timecode").onclick = () => toggle("timecode");
$("zoom").onclick = actualPixels;
$("fit").onclick = fit;

function verdict(plane) {
  const result = resultAt(plane, shownFrame());
  if (shownFrame() in plane.keys) return shownFrame() === plane.reference ? "Reference key" : "Key";
  if (isMarkedLost(plane, shownFrame())) return "Marked as lost";
  const status = statusOf(result);
  if (status === "stale") return "Not tracked yet";
  return status === "lost" ? "Lost" : `${status === "coarse" ? "Coarse" : "Tracked"}, confidence ${result.confidence.toFixed(2)}`;
}

function facts({ size, first, last, rate, number }) {
  const { redraw } = state;
  if (redraw) return [size.join(" × "), `frame ${first}`, `label ${number + 1} of ${redraw.labels.length}`, redraw.dataset];
  return [size.join(" × "), counted(last - first + 1, "frame"), `${Number(rate.toFixed(3))} fps`];
}

onPaint(() => {
  const { clip } = state;
  document.body.classList.toggle("redraw", Boolean(state.redraw));
  document.body.classList.toggle("empty", !clip);
  set("empty", { hidden: Boolean(clip || !state.choices) });
  if (!clip) return;
  const hasFile = state.redraw ? isRedrawn() : state.planes.length;
  const isUnsaved = state.unsaved || state.overtaken;
  const saved = isUnsaved ? "Not saved" : state.saving || state.draft ? "Saving…" : hasFile ? `Saved in ${clip.fileName}` : "";
  set(document, { title: `${clip.name} · planetrack` });
  set("clip-name", { textContent: clip.name });
  set("clip-facts", { textContent: facts(clip).join(" · ") });
  set("saved", { textContent: saved, title: clip.file, className: isUnsaved ? "bad" : "dim" });
  set("undo", { disabled: !canEdit() || !(state.canUndo || state.points.length) });
  set("redo", { disabled: !canEdit() || !state.canRedo });
  set("play", { ariaPressed: state.playing });
  set("frame", { value: state.frame });
  if (!state.redraw) set("timecode", { textContent: timecode(state.frame), ariaPressed: Boolean(state.show.timecode) });
  set("verdict", { textContent: activePlane() ? verdict(activePlane()) : "" });
  set("pointer", { textContent: state.pointer ? toFootage(state.pointer).map((value) => value.toFixed(1)).join(", ") : "" });
  set("zoom", { textContent: `${Math.round(100 * magnification())}%` });
});
