// What the page knows of the model, and the answers that can be taken back.
// `changes` fires "change" when the classes are fetched anew, and "undone" after an undo or a redo.

import { byId, photos, showError, toast } from "./dom.js";
import * as service from "./service.js";

export const changes = new EventTarget();
export const model = { status: null, classes: [], counts: {}, weak_classes: [] };
export const canLearn = () => model.status.out !== null;

let answers = []; // those given on this page, oldest first: each has a label and its steps
let undos = []; // those that can be redone, oldest first: each has its steps, and the answers before it
let isUndoing = false;

export async function refresh() {
  const [status, classes] = await Promise.all([service.get("health"), service.get("classes")]);
  Object.assign(model, { status }, classes);
  changes.dispatchEvent(new Event("change"));
}

/** Tell of an answer that the service has saved. A large upload has a result for each request. */
export function noteTaught(results) {
  const total = (key) => results.reduce((sum, result) => sum + result[key], 0);
  const { label } = results[0];
  const steps = results.map((result) => result.step).filter((step) => step !== null);
  const news = [];
  if (steps.length) news.push(`Saved ${photos(total("learnt") + total("moved"))} as “${label}”.`);
  if (total("moved")) news.push(`Moved from another class: ${total("moved")}.`);
  if (total("skipped")) news.push(`Already learnt as “${label}”: ${photos(total("skipped"))}.`);
  if (total("left_out")) news.push(`Left out, as undone earlier: ${photos(total("left_out"))}.`);
  toast(news.join(" ") || `Noted: these are not “${label}”.`);
  if (steps.length) answers.push({ label, steps });
  if (results.some((result) => result.health)) undos = [];
  showUndo();
  refresh().catch(showError);
}

export async function undoLastAnswer() {
  const last = answers.at(-1);
  if (last) await undo(last.steps, `Took back your answer “${last.label}”.`);
}

export function undo(steps, news) {
  return whileBusy(async () => {
    const done = { steps: [], answers: structuredClone(answers) };
    for (const step of steps.toReversed()) {
      await service.post(`undo?step=${step}`).then(
        () => dropStep(step),
        (error) => {
          if (error.status === 400) dropStep(step); // or it would block the answers before it
          throw error;
        },
      );
      if (!done.steps.length) undos.push(done);
      done.steps.push(step);
    }
    toast(news);
  });
}

export function redo() {
  return whileBusy(async () => {
    const last = undos.at(-1);
    const redone = [];
    while (last.steps.length) {
      const { step } = await service.post("redo").catch((error) => {
        if (error.status === 400) undos = []; // the model has changed since
        throw error;
      });
      last.steps.pop();
      redone.push(step);
    }
    answers = undos.pop().answers;
    toast(`Step ${redone.join(", ")} is back.`);
  });
}

async function whileBusy(work) {
  if (isUndoing) return;
  isUndoing = true;
  showUndo();
  try {
    await work();
    await refresh();
  } catch (error) {
    showError(error);
  }
  isUndoing = false;
  showUndo();
  changes.dispatchEvent(new Event("undone"));
}

function dropStep(step) {
  for (const answer of answers) answer.steps = answer.steps.filter((own) => own !== step);
  answers = answers.filter((answer) => answer.steps.length);
}

function showUndo() {
  byId("undo").disabled = isUndoing || !answers.length;
  byId("redo").disabled = isUndoing || !undos.length;
}
