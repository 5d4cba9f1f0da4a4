// The changes that this tab makes, one after another, and their Undo and Redo.
//
// The service keeps the list of them, so a reload loses none. `events` fires "busy" whenever the
// page starts or stops waiting for one.

import { byId, isDialogOpen } from "./dom.js";
import { newId } from "./memory.js";
import { refresh } from "./model.js";
import * as service from "./service.js";
import { clearError, showError, toast } from "./toast.js";

export const events = new EventTarget();
/** Each is awaited with `{id, wasUndone}`, to show that action's photos again or put them away. */
export const afterUndoOrRedo = [];

let queue = Promise.resolve();
let waiting = 0;
let underWay = []; // the ids of actions that are not done yet, and that no Undo is waiting for
let next = { undo: null, redo: null };

export const isBusy = () => waiting > 0;
export const untilIdle = () => queue;

export function start() {
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  document.addEventListener("keydown", onKey);
}

/** `work(id)` makes the change. The promise says whether it did; if not, its error is on show. */
export function perform(work) {
  const id = newId();
  underWay.push(id);
  return inTurn(async () => {
    try {
      await work(id);
    } finally {
      await fetchNext().catch(() => {}); // the banner tells of that
      underWay = underWay.filter((other) => other !== id);
    }
  });
}

export async function fetchNext() {
  next = await service.get("actions");
  draw();
}

/** While an action is under way, that one is meant. If it fails, no earlier one goes in its place. */
function undo() {
  const meant = underWay.pop();
  inTurn(
    async () => {
      await fetchNext();
      if (next.undo && (!meant || meant === next.undo.id)) await step("undo", "Took back");
    },
    { keepsError: Boolean(meant) },
  );
}

function redo() {
  inTurn(async () => {
    await fetchNext();
    if (next.redo) await step("redo", "Brought back");
  });
}

async function step(verb, news) {
  const { id, description } = next[verb];
  try {
    await service.post(`actions/${id}/${verb}`);
  } finally {
    await fetchNext();
  }
  toast(`${news} ${description}.`);
  await refresh();
  for (const listener of afterUndoOrRedo) await listener({ id, wasUndone: verb === "undo" });
}

function inTurn(work, { keepsError = false } = {}) {
  noteWaiting(+1);
  queue = queue.then(async () => {
    if (!keepsError) clearError();
    try {
      await work();
      await refresh().catch(() => {}); // the change is saved, and the next poll will show it
      return true;
    } catch (error) {
      showError(error);
      return false;
    } finally {
      noteWaiting(-1);
    }
  });
  return queue;
}

function noteWaiting(more) {
  waiting += more;
  draw();
  events.dispatchEvent(new Event("busy"));
}

function draw() {
  byId("undo").disabled = !next.undo && !underWay.length;
  byId("redo").disabled = !next.redo || isBusy();
  byId("undo").title = next.undo ? `Take back ${next.undo.description} (Ctrl+Z)` : "";
  byId("redo").title = next.redo ? `Bring back ${next.redo.description} (Ctrl+Shift+Z)` : "";
}

function onKey(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || isDialogOpen()) return;
  if (event.target.matches("input:not(.resting)")) return; // text has its own undo
  const key = shortcutKey(event);
  if (key !== "z" && key !== "y") return;
  event.preventDefault();
  if (event.repeat) return;
  if (key === "y" || event.shiftKey) redo();
  else undo();
}

/** On a keyboard with no Latin letters, a shortcut goes by the key's place. */
export function shortcutKey({ key = "", code = "" }) {
  return (/^[ -~]+$/.test(key) ? key : code.replace("Key", "")).toLowerCase();
}
