// The panel's list of planes, and the active one's corners.

import { canMoveCorners, editPlane, edit, moveCorner, nextProposal, saveDraft, snap, useTool } from "./actions.js";
import { $, element, set } from "./dom.js";
import { activePlane, canEdit, currentQuad, isAdding, onPaint, state, update } from "./store.js";

$("add").onclick = $("by-corners").onclick = () => useTool("corners");
$("by-click").onclick = () => useTool("click");
$("place").onclick = () => useTool(state.tool === "key" ? null : "key");
$("snap").onclick = snap;
$("other-outline").onclick = nextProposal;

const corners = [0, 1, 2, 3].map((index) => {
  const button = element("button", { title: "Select it, then nudge with W, A, S and D" }, index + 1);
  button.onclick = () => update({ corner: state.corner === index ? null : index });
  const fields = ["x", "y"].map((axis) => element("input", { type: "number", step: "any", ariaLabel: `${axis}${index + 1}` }));
  fields.forEach((field, axis) => {
    field.onchange = () => {
      if (!field.value || !canMoveCorners()) return;
      moveCorner(index, currentQuad(activePlane())[index].with(axis, field.valueAsNumber));
      saveDraft();
    };
  });
  $("corners").append(button, ...fields);
  return { button, fields };
});

function row({ name }) {
  const isActive = name === state.active && !isAdding();
  const field = element("input", { value: name, readOnly: !isActive, ariaLabel: "Plane's name", spellcheck: false });
  field.title = isActive ? "Type to rename" : "";
  field.onfocus = () => isActive || update({ active: name, tool: null, points: [], corner: null });
  field.onchange = async () => (await editPlane("rename", { plane: name, name: field.value })) || (field.value = name);
  const remove = element("button", { className: "quiet", title: "Delete this plane", ariaLabel: "Delete plane" }, "×");
  remove.onclick = () => edit("remove", { plane: name });
  return element("div", { className: isActive ? "plane active" : "plane" }, field, remove);
}

let listed = "";

onPaint(() => {
  const list = JSON.stringify([state.active, isAdding(), state.planes.map(({ name }) => name)]);
  if (list !== listed) $("planes").replaceChildren(...state.planes.map(row));
  listed = list;
  const plane = activePlane();
  set("add", { hidden: isAdding(), disabled: !canEdit() });
  set("placing", { hidden: !isAdding() });
  set("by-corners", { ariaPressed: state.tool === "corners" });
  set("by-click", { ariaPressed: state.tool === "click" });
  set("plane-tools", { hidden: !plane || isAdding() });
  if (!plane) return;
  const isLocked = !canEdit() || Boolean(state.tool);
  currentQuad(plane).forEach((point, index) => {
    set(corners[index].button, { ariaPressed: state.corner === index });
    corners[index].fields.forEach((field, axis) => set(field, { value: point[axis].toFixed(2), disabled: isLocked }));
  });
  set("snap", { disabled: isLocked });
  set("place", { ariaPressed: state.tool === "key", disabled: !canEdit() });
  const { proposals } = state;
  const isOffered = proposals?.plane === plane.name && proposals.quads.length > 1 && !plane.tracked && canEdit();
  set("other-outline", { hidden: !isOffered });
  if (isOffered) set("other-outline", { textContent: `Another outline (${proposals.index + 1} of ${proposals.quads.length})` });
});
