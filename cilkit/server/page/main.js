// Starts the page, asks for the token, and switches between the views.

import * as classes from "./classes.js";
import { byId, showError } from "./dom.js";
import * as history from "./history.js";
import * as inbox from "./inbox.js";
import { canLearn, model, redo, refresh, undoLastAnswer } from "./model.js";
import * as service from "./service.js";
import * as trying from "./try.js";

const VIEWS = { inbox, try: trying, classes, history };
const MILLISECONDS_BEFORE_RETRY = 2000;

function showOnly(id) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
}

function showView() {
  const asked = location.hash.slice(1);
  const usual = model.status.inbox === null ? "try" : "inbox";
  const name = Object.hasOwn(VIEWS, asked) ? asked : usual;
  showOnly(`${name}-view`);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  byId(`${name}-view`).querySelector(".grid")?.focus();
  refresh().catch(showError); // another client may have taught it meanwhile
}

function askForToken() {
  showOnly("sign-in");
  byId("wrong-token").hidden = !service.hasToken();
  byId("token").focus();
}

function onKey(event) {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (!isUndo || event.repeat || event.target.matches("input")) return;
  event.preventDefault();
  undoLastAnswer();
}

async function start() {
  try {
    await refresh();
  } catch (error) {
    if (error.status > 401) showError(error);
    if (error.status !== 401) setTimeout(start, MILLISECONDS_BEFORE_RETRY);
    return;
  }
  const { model: name, out } = model.status;
  document.title = `${out ?? name} · cilkit`;
  byId("saved-to").textContent = canLearn() ? `Saving to ${out}` : `${name}, only predicting`;
  byId("undo").hidden = byId("redo").hidden = !canLearn();
  for (const view of Object.values(VIEWS)) view.start();
  window.addEventListener("hashchange", showView);
  document.addEventListener("keydown", onKey);
  showView();
}

service.events.addEventListener("online", () => (byId("offline").hidden = true));
service.events.addEventListener("offline", () => (byId("offline").hidden = false));
service.events.addEventListener("locked", askForToken);
byId("undo").onclick = undoLastAnswer;
byId("redo").onclick = redo;
byId("help").onclick = () => byId("keys").showModal();
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  service.setToken(byId("token").value.trim());
  location.reload();
};
start();
