// Requests to the server. The token comes from the address's fragment, which a browser sends to nobody.

import { state, update } from "./store.js";

export const token = location.hash.slice(1);
const FORBIDDEN = 403;
// A larger request cannot outlive its page.
const KEEPALIVE_BYTES = 16000;

export async function request(path, body) {
  const headers = { "X-Token": token, "Content-Type": "application/json" };
  if (state.clip) headers["X-Clip"] = state.clip.number;
  const text = body && JSON.stringify(body);
  const options = body ? { method: "POST", body: text, keepalive: text.length < KEEPALIVE_BYTES } : {};
  const response = await fetch(`api/${path}`, { headers, ...options }).catch(() => {
    const unsaved = state.unsaved || state.saving > 0 || Boolean(state.overtaken);
    const work = unsaved ? "Your last change may not be in the track file" : "Your work is saved";
    update({ unsaved, offline: `The server has stopped. ${work}: run planetrack ui again to carry on.` });
    throw new Error(state.offline);
  });
  if (response.ok) {
    if (state.offline) update({ offline: "", unsaved: false, error: state.unsaved ? "your last change did not reach the server: make it again" : "" });
    return response;
  }
  const { error, mismatch } = await response.json().catch(() => ({ error: "the server failed: the terminal says why" }));
  if (response.status === FORBIDDEN) update({ offline: error });
  throw Object.assign(new Error(error), { mismatch });
}

export const call = async (path, body) => (await request(path, body)).json();

export const bitmapOf = async (response) => createImageBitmap(await response.blob());
