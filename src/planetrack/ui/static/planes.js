// The panel's list of planes, and the active one's corners.

import { canMoveCorners, choosePlane, edit, nextProposal, saveCorners, snap, useTool } from "./actions.js";
import { $, element, set } from "./dom.js";
import { activePlane, canEdit, canEditPlane, colourOf, currentQuad, dragMode, isAdding, onPaint, resultAt, shownFrame, state, statusOf, update } from "./store.js";

$("add").onclick = $("by-corners").onclick = () => useTool("corners");
$("by-click").onclick = () => useTool("click");
$("place").onclick = () => useTool(state.tool === "key" ? null : "key");
$("snap").onclick = snap;
$("other-outline").onclick = nextProposal;

/** It saves on the frame where the typing began, wherever the playhead has gone since. */
function cornerField(index, axis) {
  const field = element("input", { type: "number", step: "any", ariaLabel: `${"xy"[axis]}${index + 1}` });
  let typing = null;
  field.onfocus = () => (typing = null);
  field.oninput = () => {
    if (!canMoveCorners()) return;
    typing ??= { plane: state.active, frame: state.frame, before: currentQuad(activePlane()), mode: dragMode(), corner: index };
  };
  field.onchange = () => {
    const [typed, value] = [typing, field.valueAsNumber];
    typing = null;
    if (!typed || !field.value || field.value === typed.before[index][axis].toFixed(2)) return;
    saveCorners({ ...typed, quad: typed.before.with(index, typed.before[index].with(axis, value)) });
  };
  return field;
}

const corners = [0, 1, 2, 3].map((index) => {
  const button = element("button", { title: "Select it, then nudge with W, A, S and D" }, index + 1);
  button.onclick = () => update({ corner: state.corner === index ? null : index });
  const fields = [0, 1].map((axis) => cornerField(index, axis));
  $("corners").append(button, ...fields);
  return { button, fields };
});

/** Rows outlive a repaint, so that the keyboard keeps its place. */
function showRow(row, plane) {
  const [swatch, field, dot, hide, lock, remove] = row.children;
  const { name } = plane;
  const isActive = name === state.active && !isAdding();
  const status = statusOf(resultAt(plane, shownFrame()));
  set(row, { className: isActive ? "plane active" : "plane" });
  set(swatch, { value: colourOf(plane), disabled: !canEdit() });
  set(field, { value: name, readOnly: !isActive || plane.locked, title: isActive ? "Type to rename" : "" });
  set(dot, { className: `dot ${status}`, title: `On this frame: ${status === "stale" ? "not tracked yet" : status}` });
  set(hide, { ariaPressed: Boolean(plane.hidden), disabled: !canEdit() });
  set(lock, { ariaPressed: Boolean(plane.locked), disabled: !canEdit() });
  set(remove, { disabled: !canEdit() || plane.locked });
  field.onfocus = () => isActive || choosePlane(name);
  field.onchange = () => field.value !== name && edit("rename", { plane: name, name: field.value });
  swatch.onchange = () => edit("look", { plane: name, colour: swatch.value }).then(() => swatch.blur());
  hide.onclick = () => edit("look", { plane: name, hidden: !plane.hidden });
  lock.onclick = () => edit("look", { plane: name, locked: !plane.locked });
  remove.onclick = () => edit("remove", { plane: name });
}

onPaint(() => {
  const list = $("planes");
  while (list.childElementCount > state.planes.length) list.lastChild.remove();
  while (list.childElementCount < state.planes.length) list.append($("plane-row").content.firstElementChild.cloneNode(true));
  state.planes.forEach((each, index) => showRow(list.children[index], each));
  const plane = activePlane();
  set("add", { hidden: isAdding(), disabled: !canEdit() });
  set("placing", { hidden: !isAdding() });
  set("by-corners", { ariaPressed: state.tool === "corners" });
  set("by-click", { ariaPressed: state.tool === "click" });
  set("plane-tools", { hidden: !plane || isAdding() });
  if (!plane) return;
  const isLocked = !canEditPlane() || Boolean(state.tool);
  currentQuad(plane).forEach((point, index) => {
    set(corners[index].button, { ariaPressed: state.corner === index });
    corners[index].fields.forEach((field, axis) => set(field, { value: point[axis].toFixed(2), disabled: isLocked }));
  });
  set("snap", { disabled: isLocked });
  set("place", { ariaPressed: state.tool === "key", disabled: !canEditPlane() });
  const { proposals } = state;
  const isOffered = proposals?.plane === plane.name && proposals.quads.length > 1 && !plane.tracked && canEditPlane();
  set("other-outline", { hidden: !isOffered });
  if (isOffered) set("other-outline", { textContent: `Another outline (${proposals.index + 1} of ${proposals.quads.length})` });
});
