// Where the work is kept: Save as, another program's changes to the file, and footage that does not go with its file.

import { edit, settled } from "./actions.js";
import { call } from "./api.js";
import { $, sentence, set } from "./dom.js";
import { chooseFile } from "./files.js";
import { onPaint, state, update } from "./store.js";
import { adopt } from "./sync.js";

const FOOTAGE = ["movie", "sequence", "image"];

const sendingTo = (path) => async (choice) => {
  await settled();
  adopt(await call(path, choice));
  update({ mismatch: null });
};

function openFootage() {
  const explained = (error) => (error.mismatch ? update({ mismatch: error.mismatch }) : Promise.reject(error));
  chooseFile("Open footage or a track file", [...FOOTAGE, "track"], (choice) => sendingTo("open")(choice).catch(explained));
}

export function saveAs() {
  const name = state.clip.fileName.replace(/((\.track)?\.json)$/i, "-copy$1");
  chooseFile("Save the planes in a new track file", ["track"], sendingTo("save-as"), name);
}

$("open").onclick = $("open-first").onclick = openFootage;
$("save-as").onclick = $("keep-apart").onclick = saveAs;
for (const keep of ["ours", "theirs", "both"]) $(`keep-${keep}`).onclick = () => edit("keep", { keep });
$("locate").onclick = () => chooseFile("Where is the footage now?", FOOTAGE, sendingTo("locate"));
$("afresh").onclick = () => edit("afresh").then(() => update({ mismatch: null }));
$("mismatch").addEventListener("close", () => update({ mismatch: null }));

onPaint(() => {
  const { mismatch, overtaken, clip } = state;
  if (mismatch && !$("mismatch").open) $("mismatch").showModal();
  if (!mismatch && $("mismatch").open) $("mismatch").close();
  if (mismatch) {
    set("mismatch-text", { textContent: sentence(mismatch.message) });
    set("locate", { hidden: !mismatch.canLocate });
    set("afresh", { hidden: !mismatch.canRestart });
    set("afresh-note", { hidden: !mismatch.canRestart });
  }
  set("save-as", { disabled: !state.planes.length });
  set("conflict", { hidden: !overtaken || !clip || Boolean(state.offline) });
  if (!overtaken || !clip) return;
  set("conflict-text", { textContent: `Another program has ${overtaken} ${clip.fileName}. Which planes should it hold?` });
  for (const id of ["keep-theirs", "keep-both"]) set(id, { hidden: overtaken === "removed" });
});
