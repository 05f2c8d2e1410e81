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
  update({ obstacle: null });
};

function openFootage() {
  const explained = (error) => (error.obstacle ? update({ obstacle: error.obstacle }) : Promise.reject(error));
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
$("afresh").onclick = () => edit("afresh").then(() => update({ obstacle: null }));
$("obstacle").addEventListener("close", () => update({ obstacle: null }));

onPaint(() => {
  const { obstacle, overtaken, clip } = state;
  if (obstacle && !$("obstacle").open) $("obstacle").showModal();
  if (!obstacle && $("obstacle").open) $("obstacle").close();
  if (obstacle) {
    set("obstacle-text", { textContent: sentence(obstacle.message) });
    set("locate", { hidden: !obstacle.canLocate });
    set("afresh", { hidden: !obstacle.canRestart });
    set("afresh-note", { hidden: !obstacle.canRestart });
  }
  set("save-as", { disabled: !state.planes.length });
  set("conflict", { hidden: !overtaken || !clip || Boolean(state.offline) });
  if (!overtaken || !clip) return;
  set("conflict-text", { textContent: `Another program has ${overtaken} ${clip.fileName}. Which planes should it hold?` });
  for (const id of ["keep-theirs", "keep-both"]) set(id, { hidden: overtaken === "removed" });
});
