// The settings that each export and render has, and the fields that show them.

import { element } from "./dom.js";
import { state } from "./store.js";

const FORMATS = "H.264 (.mp4, .mkv), ProRes (.mov), or a sequence such as out/shot.####.exr, .png or .tif";
const COVERED = ["insert", "matte"];
const KEEP_COARSE = { name: "keep_coarse", label: "Use all coarse frames", type: "checkbox", checked: false };

// A field that is left empty takes the library's default, which its placeholder describes.
const FIELDS = {
  export: [
    { name: "stabilize", label: "Stabilise", type: "checkbox", checked: false },
    { name: "first_frame", label: "First frame", type: "number", placeholder: "The host's usual one" },
    { name: "insert_size", label: "Insert size", type: "size", placeholder: "Optional, such as 1920x1080", of: ["nuke", "natron"] },
    { name: "insert_aspect", label: "Insert pixel aspect", type: "number", placeholder: "1", of: ["natron"] },
    { name: "rate", label: "Frame rate", type: "number", placeholder: "The footage's", of: ["after-effects", "power-pin", "blender", "ffmpeg"] },
    KEEP_COARSE,
  ],
  render: [
    { name: "occlusion", label: "Behind occluders", type: "checkbox", checked: true, of: COVERED },
    { name: "clear_frame", label: "Clear frame", type: "number", placeholder: "One where nothing covers it: the reference", of: COVERED },
    { name: "matte", label: "Your own matte", type: "text", placeholder: "Optional: a file, white where the plane shows", of: COVERED },
    { name: "grow", label: "Grow", type: "number", placeholder: "Pixels past the quad: 0", of: COVERED },
    { name: "shutter", label: "Shutter", type: "number", placeholder: "Motion blur, 0 to 1 of a frame: 0.5", of: COVERED },
    { name: "warp", label: "Warp", type: "warp", of: ["stmap"] },
    { name: "hold", label: "Hold frame", type: "number", placeholder: "The reference", of: ["stabilize", "stmap"] },
    { name: "size", label: "Unwarped size", type: "size", placeholder: "Its true shape, or such as 1920x1080", of: ["unwarp", "stmap"] },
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

/** The labelled fields of one kind, and a function that reads the settings that differ from their defaults. */
export function settingsForm(mode, kind) {
  const fields = FIELDS[mode].filter(({ of }) => !of || of.includes(kind));
  const controls = fields.map(({ name, type, checked = false, placeholder = "" }) =>
    type === "warp"
      ? element("select", { name }, ...state.choices.warps.map((warp) => element("option", {}, warp)))
      : element("input", { name, type: type === "size" ? "text" : type, step: "any", checked, placeholder }),
  );
  const read = () => Object.fromEntries(fields.map((field, index) => [field.name, valueOf(field, controls[index])]));
  return { labels: fields.map(({ label }, index) => element("label", {}, label, controls[index])), read };
}

function valueOf({ type, checked, label }, control) {
  const text = control.value.trim();
  if (type === "checkbox") return control.checked === checked ? null : control.checked;
  if (control.validity.badInput) throw new Error(`${label} must be a number`);
  if (type !== "size" || !text) return text ? (type === "number" ? Number(text) : text) : null;
  const size = text.match(/^(\d+)\s*[x×,]\s*(\d+)$/i);
  if (!size) throw new Error(`${label} must be like 1920x1080`);
  return size.slice(1).map(Number);
}
