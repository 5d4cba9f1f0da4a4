// One message at a time. Good news goes away by itself, and an error once it is past.

import { button, byId, element } from "./dom.js";

const MILLISECONDS_SHOWN = 5000;
let timer;
let failing = null; // what the error on show is about

export function toast(message) {
  show(message, null);
  timer = setTimeout(hide, MILLISECONDS_SHOWN);
}

/** It stays until it is closed or replaced, or `clearError` says that its `topic` works again. */
export function showError(error, topic = "action") {
  show(error.message, error.isOffline ? "connection" : topic);
}

export function clearError(topic = "action") {
  if (failing === topic) hide();
}

function show(message, topic) {
  const close = Object.assign(button("×", hide), { ariaLabel: "Close" });
  const box = byId("toast");
  box.replaceChildren(element("span", {}, message), close);
  box.className = topic ? "bad" : "";
  box.hidden = false;
  failing = topic;
  clearTimeout(timer);
}

function hide() {
  byId("toast").hidden = true;
  failing = null;
}
