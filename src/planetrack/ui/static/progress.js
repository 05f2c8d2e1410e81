// How far the running job has got, as a bar and in words.

import { set } from "./dom.js";
import { state } from "./store.js";

export function showProgress(id, isShown) {
  const { done, total } = state.job ?? {};
  set(id, { hidden: !isShown, value: total ? done / total : 0 });
}

export function progressText({ state: stage, done, total, rate }) {
  if (stage === "stopping") return "Stopping…";
  if (done < 2 || !rate) return "Starting…";
  const seconds = Math.ceil((total - done) / rate);
  const left = seconds < 100 ? `${seconds} s left` : `${Math.round(seconds / 60)} min left`;
  return [total ? `${done} of ${total}` : done, `${rate.toFixed(rate < 10 ? 1 : 0)} fps`, ...(total ? [left] : [])].join(" · ");
}
