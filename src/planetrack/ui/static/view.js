// Where the footage lies in the window. In the footage, whole numbers are the centres of pixels.

import { $, clamp } from "./dom.js";
import { IDENTITY, between, inverse, product, scaling, warp } from "./matrix.js";
import { activePlane, nearestQuad, shownFrame, state, update } from "./store.js";

const MARGIN = { side: 16, top: 46, bottom: 16 };
const ZOOM_RANGE = [0.02, 64];

// `scale` is CSS pixels for a row of the footage, and (x, y) is the place of its top left edge.
export const view = { scale: 1, x: 0, y: 0, fitted: true };

function heldFromFootage() {
  const plane = activePlane();
  if (!state.show.stable || !plane) return IDENTITY;
  return between(nearestQuad(plane, shownFrame()), plane.keys[plane.reference]);
}

export function screenFromFootage() {
  const across = view.scale * state.clip.aspect;
  return product(scaling(across, view.scale, view.x + across / 2, view.y + view.scale / 2), heldFromFootage());
}

export const toScreen = (point) => warp(screenFromFootage(), point);
export const toFootage = (point) => warp(inverse(screenFromFootage()), point);

export function fit() {
  if (!state.clip) return;
  const box = $("window").getBoundingClientRect();
  const [width, height] = [state.clip.size[0] * state.clip.aspect, state.clip.size[1]];
  const room = [box.width - 2 * MARGIN.side, box.height - MARGIN.top - MARGIN.bottom];
  const scale = clamp(Math.min(room[0] / width, room[1] / height), ...ZOOM_RANGE);
  const x = box.left + MARGIN.side + (room[0] - width * scale) / 2;
  const y = box.top + MARGIN.top + (room[1] - height * scale) / 2;
  Object.assign(view, { scale, x, y, fitted: true });
  update();
}

export function pan(dx, dy) {
  Object.assign(view, { x: view.x + dx, y: view.y + dy, fitted: false });
  update();
}

/** About the pointer, if it is over the picture. */
export function zoom(factor) {
  const box = $("window").getBoundingClientRect();
  const [x, y] = state.pointer ?? [box.left + box.width / 2, box.top + box.height / 2];
  const change = clamp(view.scale * factor, ...ZOOM_RANGE) / view.scale;
  view.scale *= change;
  pan((view.x - x) * (change - 1), (view.y - y) * (change - 1));
}

/** The display's own pixels for one of the footage. */
export const magnification = () => view.scale * devicePixelRatio;

export const actualPixels = () => zoom(1 / magnification());

new ResizeObserver(() => (view.fitted ? fit() : update())).observe($("window"));
