// The dialog that chooses a file on the server's machine, which a browser's own cannot name.

import { call } from "./api.js";
import { $, element, sentence, set } from "./dom.js";
import { state } from "./store.js";

const HELP = "Choose one, or type or paste a path.";
let task = null;
let here = null;

/** `use` is given the choice. If it throws, the dialog stays open and says why. `name` is offered for a new file. */
export function chooseFile(title, kinds, use, name = "") {
  task = { kinds: ["folder", ...kinds], use, name };
  set("files-go", { textContent: name ? "Save" : "Go" });
  set("files-title", { textContent: title });
  $("files-list").replaceChildren();
  $("files").showModal();
  visit(name ? state.folder : (here?.folder ?? state.folder));
}

async function visit(path) {
  try {
    const found = await call(`browse?stills=${!task.kinds.includes("track")}`, { path, folder: here?.folder ?? state.folder });
    if (!found.file) return show(found);
    set("files-note", { textContent: task.name ? "Saving…" : "Opening…", className: "dim" });
    await task.use({ path: found.file });
    $("files").close();
  } catch (error) {
    set("files-note", { textContent: sentence(error.message), className: "bad" });
  }
}

function show(listing) {
  here = listing;
  const entries = listing.entries.filter(({ kind }) => task.kinds.includes(kind));
  const rows = entries.map(({ name, kind, path }) =>
    element(
      "button",
      { className: "quiet", onclick: () => visit(path) },
      element("span", {}, kind === "folder" ? `${name}/` : name),
      element("span", { className: "dim" }, kind),
    ),
  );
  $("files-list").replaceChildren(...rows);
  $("files-path").value = task.name || listing.folder;
  $("files-path").select();
  const note = listing.more ? `${listing.more} more are not listed: type a path.` : rows.length ? HELP : "There is nothing to open in this folder.";
  set("files-note", { textContent: task.name ? `It goes in ${listing.folder}` : note, className: "dim" });
}

$("files-up").onclick = () => here && visit(here.parent);
$("files-form").onsubmit = (event) => {
  event.preventDefault();
  visit($("files-path").value);
};
