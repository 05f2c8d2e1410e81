// The panel for redrawing a benchmark's first-frame labels. The corners are handled as any plane's are.

import { canMoveCorners, edit, editPlane } from "./actions.js";
import { $, element, set } from "./dom.js";
import { distance } from "./matrix.js";
import { activePlane, canEdit, currentQuad, onPaint, state } from "./store.js";

const pixels = (value) => `${value.toFixed(2)} px`;
const openLabel = (index) => index in state.redraw.labels && edit("label", { index });

export const isRedrawn = () => state.redraw.labels[state.clip.number].moved !== null;

export const stepLabel = (step) => openLabel(state.clip.number + step);

/** A label that needed no change is saved too, so that it counts as looked at, and as having moved by 0. */
export async function acceptLabel() {
  if (!canMoveCorners()) return;
  const isSaved = isRedrawn() || state.draft || (await editPlane("key", { frame: state.frame, points: currentQuad(activePlane()) }));
  if (isSaved) stepLabel(1);
}

export const restoreLabel = () => isRedrawn() && editPlane("key", { frame: state.frame, points: null });

$("accept").onclick = acceptLabel;
$("restore").onclick = restoreLabel;
$("labels").onclick = ({ target }) => target.closest("button") && openLabel([...$("labels").children].indexOf(target.closest("button")));

function list({ labels }) {
  if (!$("labels").childElementCount) {
    $("labels").append(...labels.map(({ name }) => element("button", { title: name }, element("span", {}, name), element("span"))));
  }
  labels.forEach(({ moved }, index) => {
    const row = $("labels").children[index];
    set(row, { ariaPressed: index === state.clip.number });
    set(row.lastChild, { textContent: moved === null ? "" : pixels(moved) });
  });
  $("labels").children[state.clip.number].scrollIntoView({ block: "nearest" });
}

let listed = null;

onPaint(() => {
  const { redraw } = state;
  if (!redraw) return;
  if (redraw !== listed) list(redraw);
  listed = redraw;
  const plane = activePlane();
  const moves = currentQuad(plane).map((point, index) => distance(point, plane.original[index]));
  const isLast = state.clip.number === redraw.labels.length - 1;
  set("moved", { textContent: pixels(Math.hypot(...moves) / 2) });
  set("moved-corners", { textContent: `Corners: ${moves.map((move) => move.toFixed(1)).join(" · ")}` });
  set("accept", { textContent: isLast ? "Accept" : "Accept, and next", disabled: !canMoveCorners() || (isLast && isRedrawn()) });
  set("restore", { disabled: !canEdit() || !isRedrawn() });
  set("labels-summary", { textContent: redraw.summary });
});
