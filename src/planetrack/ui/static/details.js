// What is fetched for the frame on screen alone: its drawn holdouts, and what the tracker held on to there.

import { call } from "./api.js";
import { activePlane, onPaint, shownFrame, state, update } from "./store.js";

let asked = "";
let isFetching = false;

/** {holdouts, support}, once they have come for the active plane and the picture on screen. */
export function currentDetails() {
  const { details } = state;
  return details?.plane === state.active && details.frame === shownFrame() ? details : null;
}

onPaint(async () => {
  const plane = activePlane();
  if (!plane || state.redraw || state.offline || isFetching) return;
  const frame = shownFrame();
  const isWanted = plane.hasHoldouts || state.show.support;
  const wanted = JSON.stringify([state.revision, plane.name, frame, isWanted]);
  if (wanted === asked) return;
  [asked, isFetching] = [wanted, true];
  const found = isWanted && (await call(`details/${frame}?plane=${encodeURIComponent(plane.name)}`).catch(() => null));
  isFetching = false;
  update({ details: found ? { ...found, plane: plane.name, frame } : null });
});
