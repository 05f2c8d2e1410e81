// The settings that each export and render has, and the fields that show them.

import { element } from "./dom.js";
import { activePlane, state } from "./store.js";

const FORMATS = "H.264 (.mp4, .mkv), ProRes (.mov), or a sequence such as out/shot.####.exr, .png, .tif or .dpx";
const SHAPED = ["insert", "matte"];
const PAINTED = ["insert", "remove"];
const COVERED = [...SHAPED, "remove"];
const FRAMED = [...COVERED, "blur", "stabilize", "unwarp", "stmap", "overlay"];
const KEEP_COARSE = { name: "keep_coarse", label: "Use all coarse frames", type: "checkbox", checked: false };

// A field that is left empty takes the library's default, which its placeholder describes.
// Those of the look are also shown beside the composite.
const FIELDS = {
  export: [
    { name: "stabilize", label: "Stabilise", type: "checkbox", checked: false },
    { name: "full_frame", label: "Full-frame insert", type: "checkbox", checked: false },
    { name: "first_frame", label: "First frame", type: "number", placeholder: "The host's usual one" },
    { name: "insert_size", label: "Insert size", type: "size", placeholder: "Optional, such as 1920x1080", of: ["nuke", "natron"] },
    { name: "insert_aspect", label: "Insert pixel aspect", type: "number", placeholder: "1", of: ["natron"] },
    { name: "rate", label: "Frame rate", type: "number", placeholder: "The footage's", of: ["after-effects", "power-pin", "blender", "ffmpeg"] },
    KEEP_COARSE,
  ],
  render: [
    { name: "fit", label: "Fit", type: "choice", of: ["insert"], isLook: true },
    { name: "surface", label: "Surface", type: "choice", of: SHAPED, isLook: true },
    { name: "opacity", label: "Opacity", type: "number", placeholder: "1", of: PAINTED, isLook: true },
    { name: "feather", label: "Feather", type: "number", placeholder: "0, up to 0.5", of: SHAPED, isLook: true },
    { name: "corner_radius", label: "Corner radius", type: "number", placeholder: "A screen's own, up to 0.5", of: SHAPED, isLook: true },
    { name: "grow", label: "Grow", type: "number", placeholder: "0 px past the quad", of: [...COVERED, "blur"], isLook: true },
    { name: "light", label: "The plate's light", type: "checkbox", checked: true, of: PAINTED, isLook: true },
    { name: "black", label: "Black", type: "number", placeholder: "Measured, 0 to 1", of: ["insert"], isLook: true },
    { name: "white", label: "White", type: "number", placeholder: "Measured, about 1", of: ["insert"], isLook: true },
    { name: "defocus", label: "Defocus", type: "number", placeholder: "Measured, in px", of: COVERED, isLook: true },
    { name: "shutter", label: "Shutter", type: "number", placeholder: "Measured, 0 to 1", of: COVERED, isLook: true },
    { name: "grain", label: "Grain", type: "number", placeholder: "1 times the plate's", of: PAINTED, isLook: true },
    { name: "occlusion", label: "Behind occluders", type: "checkbox", checked: true, of: COVERED, isLook: true },
    { name: "clear_frame", label: "Clear frame", type: "number", placeholder: "One where nothing covers it: the reference", of: COVERED },
    { name: "matte", label: "Your own matte", type: "text", placeholder: "Optional: a file, white where the plane shows", of: COVERED },
    { name: "matte_mode", label: "That matte's part", type: "choice", of: COVERED },
    { name: "shape", label: "Shape", type: "text", placeholder: "Optional: one of the plane's, in place of the quad", of: [...COVERED, "blur"] },
    { name: "alone", label: "Alone, with alpha", type: "checkbox", checked: false, of: ["insert"] },
    { name: "strength", label: "Strength", type: "number", placeholder: "1", of: ["blur"] },
    { name: "warp", label: "Warp", type: "choice", of: ["stmap"] },
    { name: "hold", label: "Hold frame", type: "number", placeholder: "The reference", of: ["stabilize", "stmap"] },
    { name: "smooth", label: "Smooth", type: "number", placeholder: "Optional: keep moves slower than so many frames", of: ["stabilize", "stmap"] },
    { name: "size", label: "Unwarped size", type: "size", placeholder: "Its true shape, or such as 1920x1080", of: ["unwarp", "stmap"] },
    { name: "range", label: "Frames", type: "text", placeholder: "All, or such as 10-90", of: FRAMED },
    { name: "colorspace", label: "Colour space", type: "text", placeholder: "By the footage's tags, or a name in OpenColorIO", of: FRAMED },
    { ...KEEP_COARSE, of: [...COVERED, "stabilize", "unwarp", "stmap"] },
  ],
};

/** By name: {title, about, formats, file}, where `file` is the output's default name. */
export function deliverables(mode) {
  const stem = state.clip.fileName.replace(/(\.track)?\.json$/i, "");
  const plane = state.planes.length > 1 ? `-${state.active.replace(/[^\p{L}\p{N}]+/gu, "_")}` : "";
  const named = (kind) => `${stem}${plane}-${kind}`.replace(/[#%]/g, "_");
  const exported = ([kind, { title, suffix }]) => [kind, { title, about: "a corner pin with a key on every frame", formats: "", file: named(kind) + suffix }];
  const rendered = ([kind, about]) => {
    const frames = { stmap: "/stmap.####.exr", matte: "/matte.####.png", plot: ".png" }[kind];
    const title = { stmap: "ST map", stabilize: "Stabilise" }[kind] ?? kind[0].toUpperCase() + kind.slice(1);
    return [kind, { title, about, formats: ["stmap", "plot"].includes(kind) ? "" : FORMATS, file: named(kind) + (frames ?? ".mp4") }];
  };
  const { hosts, renders } = state.choices;
  return Object.fromEntries(mode === "export" ? Object.entries(hosts).map(exported) : Object.entries(renders).map(rendered));
}

const formName = (mode, kind) => JSON.stringify([state.active, mode, kind]);

/** What was last typed in this tab or, failing that, what the active plane was last rendered with. */
export function remembered(mode, kind) {
  const { render } = activePlane();
  return state.forms[formName(mode, kind)] ?? (mode === "render" && render.kind === kind ? render : {});
}

export const remember = (mode, kind, typed) => (state.forms[formName(mode, kind)] = { ...remembered(mode, kind), ...typed });

/** The labelled fields of one kind, filled in as they were. `read` gives the settings that differ from their defaults. */
export function settingsForm(mode, kind, isWanted = () => true) {
  const typed = remembered(mode, kind);
  const fields = FIELDS[mode].filter(({ of }) => !of || of.includes(kind)).filter(isWanted);
  const controls = fields.map(({ name, type, checked = false, placeholder = "" }) =>
    type === "choice"
      ? element("select", { name }, ...state.choices.settings[name].map((choice) => element("option", {}, choice)))
      : element("input", { name, type: type === "size" ? "text" : type, step: "any", checked, placeholder }),
  );
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");
  controls.filter(({ name }) => name in typed).forEach((control) => (control[property(control)] = typed[control.name]));
  const asTyped = () => Object.fromEntries(controls.map((control) => [control.name, control[property(control)]]));
  const read = () => Object.fromEntries(fields.map((field, index) => [field.name, valueOf(field, controls[index])]));
  return { labels: fields.map(({ label }, index) => element("label", {}, label, controls[index])), read, asTyped };
}

function valueOf({ type, checked, label }, control) {
  const text = control.value.trim();
  if (type === "checkbox") return control.checked === checked ? null : control.checked;
  if (type === "choice") return control.selectedIndex > 0 ? text : null;
  if (control.validity.badInput) throw new Error(`${label} must be a number`);
  if (type !== "size" || !text) return text ? (type === "number" ? Number(text) : text) : null;
  const size = text.match(/^(\d+)\s*[x×,]\s*(\d+)$/i);
  if (!size) throw new Error(`${label} must be like 1920x1080`);
  return size.slice(1).map(Number);
}
