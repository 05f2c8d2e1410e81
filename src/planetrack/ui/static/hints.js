// The words over the picture: what to do next, what is going on, and what went wrong.

import { doubtfulFrames } from "./actions.js";
import { currentDetails } from "./details.js";
import { $, sentence, set } from "./dom.js";
import { needsTracking } from "./panel.js";
import { activePlane, currentComposite, dragMode, isCompositing, isDrawing, isMarkedLost, isRunning, onPaint, resultAt, shownFrame, state, update } from "./store.js";

const CORNERS = ["top left", "top right", "bottom right", "bottom left"];
const JOBS = { track: "Tracking… Stop loses nothing.", retrack: "Tracking from the key, for as long as that helps…", render: "Rendering…" };

$("dismiss").onclick = () => update({ error: "" });
$("notices-dismiss").onclick = () => update({ dismissed: state.notices });

function toolHint() {
  const count = state.points.length;
  if (state.tool === "click") return "Click the middle of a screen or a poster.";
  if (state.tool === "front") return "Click something that is in front of the plane. The click is carried through the shot.";
  if (state.tool === "surface") return "Click a part of the surface that is wrongly left uncovered.";
  if (isDrawing() && count > 2) return `Click the first point, or press Enter, to close the ${state.tool}.`;
  if (state.tool === "region") return "Click around the area to track, on the plane's own surface.";
  if (state.tool === "holdout") return "Click around what the tracker should ignore. To make it move, drag its points on other frames.";
  if (state.redraw) return `Click the corners in order around the target (${count + 1} of 4). Scroll to zoom, drag to pan.`;
  if (state.tool === "key" && activePlane().tracked) return `Click corner ${count + 1} of 4, in the same order as before.`;
  return `Click the ${CORNERS[count]} corner of the surface to track (${count + 1} of 4). Scroll to zoom, drag to pan.`;
}

function hint() {
  const plane = activePlane();
  if (state.busy) return state.busy;
  if (isRunning()) return JOBS[state.job.kind];
  if (state.playing) return "";
  if (state.tool) return toolHint();
  if (!plane) return "";
  if (isCompositing()) return "This is the frame as it will be rendered. M goes back to the track.";
  if (state.show.stable) return "V leaves the stabilised view, in which corners cannot be dragged.";
  if (plane.locked || plane.hidden) return `This plane is ${plane.locked ? "locked" : "hidden"}. Its row in the list of planes changes that.`;
  if (dragMode() === "quad") return "Drag the corners to move the quad on its plane, in every frame. Nothing is tracked again.";
  if (dragMode() === "point" && state.corner === null) return "Drag a corner, or any point of the plane, to where it belongs. The middle button pans.";
  if (state.corner !== null) return "W, A, S and D nudge this corner by 0.1 px, or 1 px with Shift. Shift also slows a drag.";
  if (state.redraw) return "Drag each corner onto the target's own. The benchmark's label stays dashed. Enter goes on to the next.";
  if (!plane.tracked && shownFrame() !== plane.reference) {
    return `The corners were placed on frame ${plane.reference}. Press Track, or drag them to start from this frame.`;
  }
  if (!plane.tracked) return "Drag the corners to refine them, then press Track.";
  if (plane.partial) return "This track is partial: its run stopped early, and some frames are not tracked yet. Press Track to finish it.";
  if (needsTracking(plane)) return "Some frames are not tracked yet. Press Track to finish them.";
  if (plane.outdated) return "The settings have changed. Track again to apply them, to the whole shot or to a range.";
  if (isMarkedLost(plane, shownFrame())) return "You marked this stretch as lost. Unmark it, or place the corners to track it again from here.";
  if (!resultAt(plane, shownFrame())?.quad) return "The plane is lost here. If you can see it, press Place again and click its corners.";
  const doubts = doubtfulFrames(plane).length;
  const next = doubts ? `N jumps to ${doubts > 1 ? `each of ${doubts} doubtful stretches` : "the one doubtful stretch"}.` : "Then render or export.";
  return `Space plays. Drag a corner on any frame to correct it. ${next}`;
}

function gripNote() {
  if (!currentDetails()) return "";
  if (currentDetails().support) return "Grip: blue moves with the plane, red does not, white is its outline";
  return "Grip: nothing on record for this frame. It is recorded while auto tracks in this page";
}

function badge() {
  const { shown } = state;
  if (!shown || shown.frame !== state.frame) return `Decoding frame ${state.frame}…`;
  if (shown.problem) return sentence(shown.problem);
  if (isCompositing() && !state.playing) return state.compositing ? "Compositing…" : sentence(currentComposite()?.problem ?? "the real composite");
  return [
    !shown.exact && !state.playing && !state.following && "Proxy",
    state.show.support && gripNote(),
    state.show.stable && activePlane() && "Stabilised: the plane should stand still",
    state.show.insert && activePlane() && "Quick insert: Composite shows it as it will be rendered",
  ].filter(Boolean).join(" · ");
}

onPaint(() => {
  const error = state.offline || state.error;
  set("error", { hidden: !error });
  set("error-text", { textContent: error && sentence(error) });
  set("dismiss", { hidden: Boolean(state.offline) });
  const notices = state.notices.filter((notice) => !state.dismissed.includes(notice));
  set("notices", { hidden: !notices.length });
  set("notices-text", { textContent: notices.map(sentence).join("\n") });
  if (!state.clip) return;
  set("hint", { textContent: state.offline ? "" : hint(), className: state.busy || isRunning() ? "busy" : "" });
  set("badge", { textContent: badge() });
});
