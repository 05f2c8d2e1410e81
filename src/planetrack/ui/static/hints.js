// The words over the picture: what to do next, what is going on, and what went wrong.

import { doubtfulFrames } from "./actions.js";
import { $, sentence, set } from "./dom.js";
import { needsTracking } from "./panel.js";
import { activePlane, isRunning, onPaint, resultAt, shownFrame, state, update } from "./store.js";

const CORNERS = ["top left", "top right", "bottom right", "bottom left"];
const JOBS = { track: "Tracking… Stop keeps the frames so far.", retrack: "Tracking again around the key…", render: "Rendering…" };

$("dismiss").onclick = () => update({ error: "" });

function toolHint() {
  const count = state.points.length;
  if (state.tool === "click") return "Click the middle of a screen or a poster.";
  if (state.tool === "region") {
    return count < 3 ? "Click around the area to track, on the plane's own surface." : "Click the first point, or press Enter, to close the region.";
  }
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
  if (state.corner !== null) return "W, A, S and D nudge this corner by 0.1 px, or 1 px with Shift. Shift also slows a drag.";
  if (state.redraw) return "Drag each corner onto the target's own. The benchmark's label stays dashed. Enter goes on to the next.";
  if (!plane.tracked && shownFrame() !== plane.reference) {
    return `The corners were placed on frame ${plane.reference}. Press Track, or drag them to start from this frame.`;
  }
  if (!plane.tracked) return "Drag the corners to refine them, then press Track.";
  if (plane.partial) return "This track is partial: its run stopped early, and some frames are not tracked yet. Press Track to finish it.";
  if (needsTracking(plane)) return "Some frames are not tracked yet. Press Track to finish them.";
  if (!resultAt(plane, shownFrame())?.quad) return "The plane is lost here. If you can see it, press Place again and click its corners.";
  const doubts = doubtfulFrames(plane).length;
  const next = doubts ? `N jumps to ${doubts > 1 ? `each of ${doubts} doubtful stretches` : "the one doubtful stretch"}.` : "Then render or export.";
  return `Space plays. Drag a corner on any frame to correct it. ${next}`;
}

function badge() {
  const { shown } = state;
  if (!shown || shown.frame !== state.frame) return `Decoding frame ${state.frame}…`;
  if (shown.problem) return sentence(shown.problem);
  return [
    !shown.exact && !state.playing && !state.following && "Proxy",
    state.show.stable && activePlane() && "Stabilised: the plane should stand still",
    state.show.insert && activePlane() && "Insert preview: the render adds occlusion and motion blur",
  ].filter(Boolean).join(" · ");
}

onPaint(() => {
  const error = state.offline || state.error;
  set("error", { hidden: !error });
  set("error-text", { textContent: error && sentence(error) });
  set("dismiss", { hidden: Boolean(state.offline) });
  if (!state.clip) return;
  set("hint", { textContent: state.offline ? "" : hint(), className: state.busy || isRunning() ? "busy" : "" });
  set("badge", { textContent: badge() });
});
