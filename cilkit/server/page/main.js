// Starts the page, asks for the token, switches between the views, and keeps up with the service.

import * as actions from "./actions.js";
import * as camera from "./camera.js";
import * as classes from "./classes.js";
import { byId } from "./dom.js";
import { checkDrift } from "./drift.js";
import * as history from "./history.js";
import * as inbox from "./inbox.js";
import { canLearn, findsObjects, model, refresh } from "./model.js";
import * as objects from "./objects.js";
import { onFiles } from "./receiving.js";
import * as service from "./service.js";
import { clearError, showError } from "./toast.js";
import * as trying from "./try.js";

// Each has `start()`, and may have `show()`, `hide()`, `catchUp()` and `receive(files)`.
const VIEWS = { inbox, objects, try: trying, camera, classes, history };
const MILLISECONDS_BETWEEN_POLLS = 3000;
let current = null;

function showOnly(id) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
}

function showView() {
  const asked = location.hash.slice(1);
  const usual = findsObjects() ? "objects" : model.status.inbox === null ? "try" : "inbox";
  const name = Object.hasOwn(VIEWS, asked) && !document.querySelector(`nav a[href="#${asked}"]`).hidden ? asked : usual;
  current?.hide?.();
  showOnly(`${name}-view`);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  current = VIEWS[name];
  current.show?.();
  catchUp();
}

function askForToken() {
  if (!byId("sign-in").hidden) return;
  current?.hide?.();
  showOnly("sign-in");
  byId("wrong-token").hidden = !service.hasToken();
  byId("token").focus();
}

/** Another client may have taught the model meanwhile. */
async function catchUp() {
  try {
    await refresh();
    if (!current) start();
    if (!actions.isBusy()) await actions.fetchNext();
    await current.catchUp?.();
    await checkDrift();
    clearError("service");
  } catch (error) {
    if (error.status > 401) showError(error, "service"); // the banner and the token's form tell of the rest
    if (error.status === undefined) throw error;
  }
}

async function poll() {
  if (!current || !document.hidden) await catchUp();
  setTimeout(poll, MILLISECONDS_BETWEEN_POLLS);
}

function start() {
  const { model: name, out } = model.status;
  document.title = `${out ?? name} · cilkit`;
  byId("saved-to").textContent = canLearn() ? `Saving to ${out}` : `${name}, only predicting`;
  byId("undo").hidden = byId("redo").hidden = !canLearn();
  actions.start();
  for (const view of Object.values(VIEWS)) view.start();
  document.querySelector('nav a[href="#objects"]').hidden = !model.status.can_find;
  onFiles((files) => (current.receive ? current : findsObjects() ? objects : trying).receive(files));
  window.addEventListener("hashchange", showView);
  showView();
}

service.events.addEventListener("online", () => {
  byId("offline").hidden = true;
  clearError("connection");
});
service.events.addEventListener("offline", () => (byId("offline").hidden = false));
service.events.addEventListener("locked", askForToken);
byId("help").onclick = () => byId("keys").showModal();
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  service.setToken(byId("token").value.trim());
  location.reload();
};
poll();
