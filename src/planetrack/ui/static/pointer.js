// The pointer on the picture: clicking corners, dragging them or other points, panning and zooming.

import { addPoint, canMoveCorners, editPlane, finishPoints, moveCorner, saveDraft } from "./actions.js";
import { currentDetails } from "./details.js";
import { $ } from "./dom.js";
import { distance } from "./matrix.js";
import { activePlane, canEdit, currentQuad, dragMode, isDrawing, isSettled, onPaint, state, update } from "./store.js";
import { pan, toFootage, toScreen, zoom } from "./view.js";

const GRAB_PX = 14;
// A press that moves less is a click.
const CLICK_PX = 4;
// On a corner, one that moves less only selects it, and sets no key.
const SELECT_PX = 1.5;
const FINE_DRAG = 0.15;
const ZOOM_PER_WHEEL_PX = 0.002;
const WHEEL_LINE_PX = 33;

const stage = $("stage");
let press = null;

const placeOf = (event) => [event.clientX, event.clientY];

function cornerAt(place) {
  if (!place || !canMoveCorners()) return null;
  const distances = currentQuad(activePlane()).map((point) => distance(toScreen(point), place));
  return Math.min(...distances) <= GRAB_PX ? distances.indexOf(Math.min(...distances)) : null;
}

/** A point of a drawn holdout: {name, points, index}. */
function vertexAt(place) {
  const holdouts = place && canMoveCorners() ? Object.entries(currentDetails()?.holdouts ?? {}) : [];
  const isNear = (point) => distance(toScreen(point), place) <= GRAB_PX;
  return holdouts.map(([name, points]) => ({ name, points, index: points.findIndex(isNear) })).find(({ index }) => index >= 0);
}

const canPull = () => canMoveCorners() && dragMode() === "point";

async function savePull() {
  const { pull } = state;
  await editPlane("pin", { frame: state.frame, point: pull.from, position: pull.to });
  if (state.pull === pull) update({ pull: null });
}

function click(place) {
  const closes = isDrawing() && state.points.length > 2 && distance(toScreen(state.points[0]), place) < GRAB_PX;
  const repeats = state.points.length && distance(toScreen(state.points.at(-1)), place) < CLICK_PX;
  if (closes) finishPoints();
  else if (!repeats) addPoint(toFootage(place));
}

stage.addEventListener("pointerdown", (event) => {
  if (event.button > 1) return;
  const place = placeOf(event);
  document.activeElement.blur();
  stage.setPointerCapture(event.pointerId);
  press = { start: place, last: place, moved: false, isMain: !event.button };
  press.corner = press.isMain ? cornerAt(place) : null;
  press.vertex = press.isMain && press.corner === null && vertexAt(place);
  press.pulls = press.isMain && press.corner === null && !press.vertex && canPull();
  press.pans = press.corner === null && !press.vertex && !press.pulls;
  update({ pointer: place, corner: press.corner });
});

stage.addEventListener("pointermove", (event) => {
  const place = placeOf(event);
  update({ pointer: place });
  if (!press) return;
  press.moved ||= distance(place, press.start) > (press.pans ? CLICK_PX : event.shiftKey ? 0 : SELECT_PX);
  if (!press.moved) return;
  const [dx, dy] = [place[0] - press.last[0], place[1] - press.last[1]];
  press.last = place;
  if (press.pans) return pan(dx, dy);
  if (!canMoveCorners()) return;
  const rate = event.shiftKey ? FINE_DRAG : 1;
  const dragged = (point) => toFootage(toScreen(point).map((value, axis) => value + rate * [dx, dy][axis]));
  if (press.vertex) {
    const { points, index } = press.vertex;
    points[index] = dragged(points[index]);
  } else if (press.pulls) {
    const from = toFootage(press.start);
    update({ pull: (press.pull = { from, to: dragged(press.pull?.to ?? from) }) });
  } else {
    moveCorner(press.corner, dragged(currentQuad(activePlane())[press.corner]));
  }
});

function release(event) {
  const isClick = event.type === "pointerup" && press?.isMain && !press.moved;
  if (press?.moved && press.corner !== null) saveDraft();
  else if (press?.moved && press.vertex) editPlane("holdout", { frame: state.frame, name: press.vertex.name, points: press.vertex.points });
  else if (press?.pull) savePull();
  else if (isClick && state.tool && canEdit() && isSettled()) click(press.start);
  press = null;
  update();
}

stage.addEventListener("pointerup", release);
stage.addEventListener("pointercancel", release);
stage.addEventListener("pointerleave", () => update({ pointer: null }));

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  // Unlike a pointer's, a wheel event's place is rounded.
  update({ pointer: state.pointer ?? placeOf(event) });
  zoom(Math.exp(-event.deltaY * (event.deltaMode ? WHEEL_LINE_PX : 1) * ZOOM_PER_WHEEL_PX));
}, { passive: false });

onPaint(() => {
  const isPanning = press?.moved && press.pans;
  const overCorner = cornerAt(state.pointer) !== null || vertexAt(state.pointer);
  stage.style.cursor = state.busy ? "progress" : isPanning ? "grabbing" : overCorner ? "move" : state.tool || canPull() ? "crosshair" : "";
});
