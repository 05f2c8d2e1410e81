// The real composite of the frame in view, with the render's own settings beside it, and the clicks for its matte.

import { editPlane, toggleTool } from "./actions.js";
import { bitmapOf, request } from "./api.js";
import { remember, remembered, settingsForm } from "./deliverables.js";
import { $, set } from "./dom.js";
import { activePlane, canEditPlane, isCompositing, isRunning, isSettled, onPaint, state, update } from "./store.js";

let form = null;
let formFor = null;
let asked = "";

$("in-front").onclick = () => toggleTool("front");
$("on-surface").onclick = () => toggleTool("surface");
$("clear-clicks").onclick = () => editPlane("click", { frame: state.frame });
$("look-fields").onchange = () => {
  remember("render", "insert", form.asTyped());
  update();
};
// The dialog shares these settings.
$("deliver").addEventListener("close", () => ((formFor = null), update()));

function show(composite) {
  state.composite?.bitmap?.close();
  update({ composite, compositing: false });
}

async function fetchComposite() {
  const { active: plane, frame } = state;
  const wanted = JSON.stringify([state.revision, plane, frame, state.insert, remembered("render", "insert")]);
  if (wanted === asked || state.compositing) return;
  asked = wanted;
  update({ compositing: true });
  try {
    const settings = settingsForm("render", "insert").read();
    show({ plane, frame, bitmap: await bitmapOf(await request("composite", { plane, frame, settings })) });
  } catch (error) {
    show({ plane, frame, problem: error.message });
  }
}

onPaint(() => {
  const isOn = Boolean(isCompositing());
  document.body.classList.toggle("compositing", isOn);
  if (!isOn && (state.tool === "front" || state.tool === "surface")) update({ tool: null });
  if (!isOn) return;
  if (formFor !== `${state.clip.number} ${state.active}`) {
    [form, formFor] = [settingsForm("render", "insert", ({ isLook }) => isLook), `${state.clip.number} ${state.active}`];
    $("look-fields").replaceChildren(...form.labels);
  }
  set("in-front", { ariaPressed: state.tool === "front", disabled: !canEditPlane() });
  set("on-surface", { ariaPressed: state.tool === "surface", disabled: !canEditPlane() });
  set("clear-clicks", { disabled: !canEditPlane() || !activePlane().clicks.length });
  if (isSettled() && !isRunning() && !state.offline && !$("deliver").open) fetchComposite();
});
