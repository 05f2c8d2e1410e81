// Getting pictures on screen: a proxy at once, then the exact frame, and then its neighbours in readiness.

import { bitmapOf, request } from "./api.js";
import { clamp, sleep } from "./dom.js";
import { isRunning, state, update } from "./store.js";

const CACHE_BYTES = 240e6;
const CACHE_FRAMES = [3, 32];
// Frames to fetch, in steps along the direction of travel. After a jump the server holds four behind the target.
const NEIGHBOURS = [1, -1, 2, 3, -2, 4, 5, 6];
// An exact frame cannot be called off, and may take a second, so none is begun until scrubbing pauses.
const REST_MS = 70;

const cache = new Map();
let direction = 1;
let restsAt = 0;
const fetching = { exact: false, proxy: false };

export const forgetFrames = () => cache.clear();

export function goTo(wanted, { scrubbing = false } = {}) {
  const frame = clamp(Math.round(wanted), state.clip.first, state.clip.last);
  direction = Math.sign(frame - state.frame) || direction;
  restsAt = scrubbing && frame < state.proxied ? performance.now() + REST_MS : 0;
  update({ frame, playing: false, following: false });
  if (cache.has(frame)) present(cache.get(frame));
  alone("proxy", fetchProxies);
  alone("exact", fetchExact);
}

/** A picture, or the reason why the frame has none. */
export async function fetchPicture(frame, exact) {
  if (cache.has(frame)) return cache.get(frame);
  const clip = state.clip.number;
  try {
    return { clip, frame, exact, bitmap: await bitmapOf(await request(`frames/${frame}?small=${!exact}`)) };
  } catch (error) {
    return { clip, frame, exact, bitmap: null, problem: error.message };
  }
}

/** Put a picture on screen. Bitmaps are freed at once, since the collector does not feel their weight. */
export function present(picture) {
  const old = state.shown;
  if (old && old !== picture && cache.get(old.frame) !== old) old.bitmap?.close();
  update({ shown: picture });
}

async function alone(name, loop) {
  if (fetching[name]) return;
  fetching[name] = true;
  await loop().finally(() => (fetching[name] = false));
}

const isViewing = () => state.clip && !state.playing && !state.following && !state.offline;

/** A picture that comes late is still better than an older one. */
function offer(picture) {
  const isBetter = state.shown?.frame !== state.frame || (picture.frame === state.frame && picture.exact);
  if (isViewing() && isBetter && picture.clip === state.clip.number) present(picture);
}

async function fetchProxies() {
  while (isViewing() && state.shown?.frame !== state.frame && state.frame < state.proxied) {
    offer(await fetchPicture(state.frame, false));
  }
}

async function fetchExact() {
  while (isViewing()) {
    const { first, last, size } = state.clip;
    const room = clamp(Math.floor(CACHE_BYTES / (4 * size[0] * size[1])), ...CACHE_FRAMES);
    const steps = [0, ...(isRunning() ? [] : NEIGHBOURS)].slice(0, Math.ceil(room / 2));
    const wanted = steps.map((step) => state.frame + step * direction);
    const frame = wanted.find((each) => each >= first && each <= last && !cache.has(each));
    if (frame === undefined) return;
    if (performance.now() < restsAt) {
      await sleep(restsAt - performance.now());
      continue;
    }
    const picture = await fetchPicture(frame, true);
    if (picture.clip !== state.clip?.number || state.offline) continue;
    cache.set(frame, picture);
    if (frame === state.frame || (frame === wanted[0] && state.frame >= state.proxied)) offer(picture);
    if (cache.size > room) dropFurthest();
  }
}

function dropFurthest() {
  const away = (picture) => Math.abs(picture.frame - state.frame);
  const furthest = [...cache.values()].reduce((a, b) => (away(a) > away(b) ? a : b));
  cache.delete(furthest.frame);
  if (furthest !== state.shown) furthest.bitmap?.close();
}
