// The keyboard, and the dialog that lists it.

import * as act from "./actions.js";
import { $, element } from "./dom.js";
import { saveAs } from "./filing.js";
import { goTo } from "./frames.js";
import { togglePlayback } from "./playback.js";
import { acceptLabel, restoreLabel, stepLabel } from "./redraw.js";
import { activePlane, isDrawing, state, update } from "./store.js";
import { zoomTimeline } from "./timeline.js";
import { actualPixels, fit, zoom } from "./view.js";

const NUDGES = { w: [0, -1], a: [-1, 0], s: [0, 1], d: [1, 0] };
const NEXT_MODE = { key: "point", point: "quad", quad: "key" };
const withTool = (tool) => () => act.toggleTool(tool);

// As shown, what it does, the keys, and a function of the key and whether Shift is down.
const CORNER_KEYS = [
  ["+ −", "Zoom, as scrolling does", ["+", "=", "-"], (key) => zoom(key === "-" ? Math.SQRT1_2 : Math.SQRT2)],
  ["F Z", "Fit, or actual pixels", ["f", "z"], (key) => (key === "f" ? fit() : actualPixels())],
  ["1 2 3 4", "Select a corner", ["1", "2", "3", "4"], (key) => update({ corner: key - 1 })],
  ["W A S D", "Nudge it by 0.1 px; with Shift, by 1", Object.keys(NUDGES), (key, shift) => act.nudge(...NUDGES[key].map((step) => step * (shift ? 1 : 0.1)))],
  ["E", "Snap to edges", ["e"], act.snap],
  ["C", "Place the corners again", ["c"], withTool("key")],
];
const GENERAL_KEYS = [
  ["Esc", "Put the tool down, or stop", ["escape"], act.cancel],
  ["Ctrl+Z", "Undo; with Shift, redo", ["ctrl+z", "ctrl+y"], (key, shift) => (shift || key === "ctrl+y" ? act.step("redo") : act.undo())],
  ["?", "This list", ["?"], showShortcuts],
];
const TRACKING_KEYS = [
  ["Space", "Play or pause", [" "], togglePlayback],
  ["← →", "Step; with Shift, by 10", ["arrowleft", "arrowright"], (key, shift) => goTo(state.frame + (key === "arrowleft" ? -1 : 1) * (shift ? 10 : 1))],
  ["Home End", "First or last frame", ["home", "end"], (key) => goTo(key === "home" ? state.clip.first : state.clip.last)],
  ["N", "Next doubtful stretch; Shift goes back", ["n"], (_, shift) => activePlane() && act.jumpAmong(act.doubtfulFrames(activePlane()), shift ? -1 : 1)],
  ["↑ ↓", "Previous or next key", ["arrowup", "arrowdown"], (key) => act.jumpAmong(act.keyFrames(activePlane()), key === "arrowup" ? -1 : 1)],
  ["I O", "Start or end the range here", ["i", "o"], (key) => act.setRange(key === "i" ? 0 : 1, state.frame)],
  ["X", "The whole clip as the range", ["x"], () => update({ range: [state.clip.first, state.clip.last] })],
  ["[ ]", "Zoom the timeline", ["[", "]"], (key) => zoomTimeline(key === "[" ? 0.5 : 2)],
  ...CORNER_KEYS,
  ["K", "Drag a key, one point, or the whole shot", ["k"], () => update({ mode: NEXT_MODE[state.mode] })],
  ["L", "Mark as lost, or take that back", ["l"], act.markLost],
  ["R H", "Draw a region, or a holdout", ["r", "h"], (key) => act.toggleTool(key === "r" ? "region" : "holdout")],
  ["Enter", "Close the polygon", ["enter"], () => isDrawing() && state.points.length > 2 && act.finishPoints()],
  ["T", "Track", ["t"], act.track],
  ["Delete", "Delete this key, or the last click", ["delete", "backspace"], () => (state.points.length ? act.undo() : act.deleteKey())],
  ["G P V B", "Grid, insert, stabilised, grip", ["g", "p", "v", "b"], (key) => act.toggle({ g: "grid", p: "insert", v: "stable", b: "support" }[key])],
  ["M", "The real composite", ["m"], () => act.toggle("composite")],
  ["Ctrl+S", "Save as", ["ctrl+s"], () => state.planes.length && saveAs()],
  ...GENERAL_KEYS,
];
const REDRAWING_KEYS = [
  ["Enter", "Accept this label, and open the next", ["enter"], acceptLabel],
  ["↑ ↓", "Previous or next label", ["arrowup", "arrowdown"], (key) => stepLabel(key === "arrowup" ? -1 : 1)],
  ...CORNER_KEYS,
  ["Delete", "Back to the original, or delete the last click", ["delete", "backspace"], () => (state.points.length ? act.undo() : restoreLabel())],
  ...GENERAL_KEYS,
];

const shortcuts = () => (state.redraw ? REDRAWING_KEYS : TRACKING_KEYS);

function showShortcuts() {
  $("shortcut-list").replaceChildren(...shortcuts().flatMap(([keys, what]) => [element("dt", {}, keys), element("dd", {}, what)]));
  $("shortcuts").showModal();
}

$("help").onclick = showShortcuts;

let valueAtFocus = "";
addEventListener("focusin", ({ target }) => (valueAtFocus = target.value));

addEventListener("keydown", (event) => {
  const { target } = event;
  if (!state.clip || event.altKey || document.querySelector("dialog[open]")) return;
  if (target.matches("input, select")) {
    if (event.key === "Escape" && target.matches("input")) target.value = valueAtFocus;
    if (event.key === "Enter" || event.key === "Escape") target.blur();
    return;
  }
  if (target.matches("button, summary") && (event.key === " " || event.key === "Enter")) return;
  const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
  const shortcut = shortcuts().find(([, , keys]) => keys.includes(key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut[3](key, event.shiftKey);
});

// A clicked button does not take the keyboard, or Space would press it again in place of playing.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button, summary")) return;
  event.preventDefault();
  if (!event.target.closest("dialog")) document.activeElement.blur();
});
addEventListener("change", ({ target }) => target.matches("aside select") && !target.matches(":focus-visible") && target.blur());
addEventListener("focusout", () => update());
