// Text only ever enters the page as text nodes, never as markup.

const TOAST_MS = 5000;

export const byId = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const sum = (values) => values.reduce((a, b) => a + b, 0);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const icon = (name) => make("i", { className: `icon ${name}`, ariaHidden: "true" });

export function iconButton(name, label, onclick) {
  return make("button", { type: "button", className: "square quiet", ariaLabel: label, title: label, onclick }, icon(name));
}

// Leaves unchanged text alone, so that a selection survives and screen readers stay quiet.
export function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

// An element that is there only while it has something to say.
export function setMessage(element, text) {
  element.hidden = !text;
  setText(element, text ?? "");
}

// Calls `show` only with a value that differs from the last, so that nothing moves under a finger.
export function whenChanged(show) {
  let last;
  return (value) => {
    const text = JSON.stringify(value);
    if (text === last) return;
    last = text;
    show(value);
  };
}

let toastTimer;
export function toast(text) {
  setMessage(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setMessage(byId("toast"), null), TOAST_MS);
}
