// Playing the range in a loop. Every frame is shown, even if that is slower than real time.

import { sleep } from "./dom.js";
import { fetchPicture, goTo, present } from "./frames.js";
import { state, update } from "./store.js";
import { magnification } from "./view.js";

// Up to this many of the display's pixels across, a proxy looks as good as the frame.
const PROXY_SUFFICES_PX = 1300;

let latest = null;

export function togglePlayback() {
  if (state.playing) goTo(state.frame);
  else play();
}

async function play() {
  const run = (latest = Symbol());
  const after = (frame) => (frame >= state.range[1] || frame < state.range[0] ? state.range[0] : frame + 1);
  const fetched = (frame) => fetchPicture(frame, magnification() * Math.max(...state.clip.size) > PROXY_SUFFICES_PX);
  update({ playing: true, following: false, corner: null });
  let coming = fetched(after(state.frame));
  for (let due = performance.now(); ; due = Math.max(due + 1000 / state.clip.rate, performance.now() - 50)) {
    const picture = await coming;
    if (!state.playing || latest !== run) return;
    coming = fetched(after(picture.frame));
    await sleep(due - performance.now());
    if (state.offline) update({ playing: false });
    if (!state.playing || latest !== run) return;
    update({ frame: picture.frame });
    present(picture);
    await new Promise(requestAnimationFrame);
  }
}
