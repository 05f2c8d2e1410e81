// The dialog for exports and renders.

import { chooseInsert, stop } from "./actions.js";
import { call, token } from "./api.js";
import { deliverables, remember, remembered, settingsForm } from "./deliverables.js";
import { $, copy, counted, element, sentence, set } from "./dom.js";
import { goTo } from "./frames.js";
import { progressText, showProgress } from "./progress.js";
import { activePlane, isRunning, onPaint, state, update } from "./store.js";
import { pollSoon } from "./sync.js";

const PASTED = ["nuke", "after-effects", "power-pin", "fusion"];

const chosen = { export: "nuke", render: "insert" };
let mode = "render";
let subject = null; // The plane that the dialog was opened for.
let form = null;
let plan = null; // The server's account of what the settings would do.
let outcome = null; // {text, className} of the last thing that was tried.
let awaitedAfter = null; // The job before the render that this dialog is waiting for.
let asked = 0;

const isRendering = () => isRunning() && state.job.kind === "render";
const lacksPicture = () => mode === "render" && chosen.render === "insert" && !state.insert;

export function openDelivery(wanted) {
  if (state.playing) goTo(state.frame);
  const saved = activePlane().render.kind;
  if (subject !== state.active && saved in state.choices.renders) chosen.render = saved;
  subject = state.active;
  if (!isRendering() || mode !== wanted || !form) choose(chosen[(mode = wanted)]);
  $("deliver").showModal();
}

function choose(kind) {
  const all = deliverables(mode);
  const button = ([name, { title }]) =>
    element("button", { className: "quiet", ariaPressed: name === kind, onclick: () => choose(name) }, title);
  chosen[mode] = kind;
  [form, plan] = [settingsForm(mode, kind), null];
  $("deliver-title").textContent = `${mode === "export" ? "Export" : "Render"} ${state.active}`;
  $("deliver-kinds").replaceChildren(...Object.entries(all).map(button));
  $("deliver-about").textContent = sentence(all[kind].about);
  $("deliver-formats").textContent = all[kind].formats;
  $("deliver-fields").replaceChildren(...form.labels);
  $("deliver-output").value = remembered(mode, kind).output ?? all[kind].file;
  ask();
}

async function ask(write = false) {
  const turn = ++asked;
  $("deliver-result").replaceChildren();
  try {
    const order = { plane: subject, output: $("deliver-output").value, write, replace: Boolean(plan?.taken) };
    const kind = mode === "export" ? { settings: { to: chosen.export, ...form.read() } } : { kind: chosen.render, settings: form.read() };
    const before = state.job?.number ?? 0;
    const answer = await call(mode, { ...order, ...kind });
    if (answer.written && mode === "render") awaitedAfter = before;
    if (turn !== asked) return;
    plan = { ...answer, taken: answer.taken || answer.written };
    outcome = answer.written && mode === "export" ? { text: `Wrote ${answer.path}`, className: "good" } : null;
    $("deliver-steps").replaceChildren(...(answer.steps ?? []).map((step) => element("li", {}, step)));
    pollSoon();
  } catch (error) {
    if (turn === asked) [plan, outcome] = [null, { text: sentence(error.message), className: "bad" }];
  }
  update();
}

function showResult({ state: ending, error }) {
  awaitedAfter = null;
  if (ending !== "done") {
    if (plan) plan.taken = false; // The server asks again if a file was there before.
    outcome = { text: sentence(error || "stopped: nothing was written"), className: error ? "bad" : "dim" };
    return;
  }
  outcome = { text: `Wrote ${state.output}`, className: "good" };
  const src = `api/output?token=${token}&job=${state.job.number}`;
  if (/\.mp4$/i.test(state.output)) {
    $("deliver-result").append(element("video", { src, controls: true, autoplay: true, muted: true, loop: true }));
  } else if (chosen.render === "plot") {
    $("deliver-result").append(element("img", { src, alt: "The plot" }));
  }
}

function note() {
  if (isRendering()) return { text: progressText(state.job), className: "dim" };
  const stale = activePlane()?.stale;
  const warnings = [
    stale && `${counted(stale, "frame")} must still be tracked again.`,
    activePlane()?.partial && "The track is partial: its run stopped early.",
    ...(plan?.notes ?? []).map((line) => `${line}.`),
    ...state.notices.map(sentence),
    plan?.taken && "A file of that name exists.",
  ];
  return outcome ?? { text: warnings.filter(Boolean).join(" "), className: "dim" };
}

$("choose-insert").onclick = () => chooseInsert();
$("files").addEventListener("close", () => $("deliver").open && ask());
$("deliver").addEventListener("close", () => $("deliver-result").replaceChildren());
// A file is replaced only by the button that says so.
$("deliver-form").onkeydown = ({ key, target }) => {
  if (key !== "Enter" || !target.matches("input") || isRendering()) return;
  if (plan?.taken || lacksPicture()) setTimeout(() => $("deliver-go").focus());
  else ask(true);
};
$("deliver-form").oninput = () => {
  remember(mode, chosen[mode], { ...form.asTyped(), output: $("deliver-output").value });
  plan = null;
  ask();
};
$("deliver-copy").onclick = ({ target }) => copy(plan.text, target);
$("deliver-go").onclick = () => {
  if (isRendering()) stop();
  else if ($("deliver-result").firstChild) ask();
  else if (lacksPicture()) chooseInsert();
  else ask(true);
};

onPaint(() => {
  if (awaitedAfter !== null && state.job?.number > awaitedAfter && !isRunning()) {
    if (!$("deliver").open && state.active === subject) $("deliver").showModal();
    showResult(state.job);
  }
  if (state.active !== subject) $("deliver").close();
  if (!$("deliver").open) return;
  const hasResult = Boolean($("deliver-result").firstChild);
  const isPasted = mode === "export" && PASTED.includes(chosen.export);
  const verb = (mode === "export" ? ["Save", "Replace the file"] : ["Render", "Render and replace"])[plan?.taken ? 1 : 0];
  const { text, className } = note();
  set("deliver-form", { hidden: hasResult, inert: isRendering() });
  set("deliver-kinds", { inert: isRendering() });
  set("deliver-picture", { hidden: mode !== "render" || chosen.render !== "insert" });
  set("insert-name", { value: state.insert?.split(/[\\/]/).at(-1) ?? "" });
  set("deliver-steps", { hidden: !plan?.steps });
  set("deliver-note", { textContent: text, className });
  showProgress("deliver-progress", isRendering());
  set("deliver-copy", { hidden: mode !== "export", disabled: !plan, className: isPasted ? "primary" : "" });
  set("deliver-go", {
    textContent: isRendering() ? "Stop" : hasResult ? "Back to the settings" : lacksPicture() ? "Choose a picture…" : verb,
    className: isPasted || isRendering() || hasResult ? "" : "primary",
    disabled: !isRendering() && (!plan || awaitedAfter !== null),
  });
  set("deliver-command", { textContent: plan?.command ?? "" });
});
