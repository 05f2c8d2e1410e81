// Small helpers for the document. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Assign only what differs, since most of the page is the same from one frame to the next. */
export function set(id, properties) {
  const target = typeof id === "string" ? $(id) : id;
  for (const [name, value] of Object.entries(properties)) {
    const isBeingTyped = name === "value" && target === document.activeElement && target.tagName === "INPUT";
    if (!isBeingTyped && String(target[name]) !== String(value)) target[name] = value;
  }
}

const style = getComputedStyle(document.documentElement);
const colours = {};
export const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));

/** A cleared canvas's context, in CSS pixels, as sharp as the display allows. */
export function freshContext(canvas) {
  const { width, height } = canvas.getBoundingClientRect();
  set(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(canvas.width / width, canvas.height / height);
  return context;
}

export async function copy(text, button) {
  await navigator.clipboard.writeText(text);
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
