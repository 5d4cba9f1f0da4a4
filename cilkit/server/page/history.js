// The model's steps, the latest first, each with its undo.

import { byId, element, emptyState, number, photos, showError, table } from "./dom.js";
import { canLearn, changes, undo } from "./model.js";
import * as service from "./service.js";

const STEPS_A_PAGE = 200;
const MOST_CLASSES_NAMED = 3;
let shown = STEPS_A_PAGE;

export function start() {
  changes.addEventListener("change", () => {
    if (!byId("history-view").hidden) service.get("history").then(draw, showError);
  });
}

function draw({ steps }) {
  if (!steps.length) {
    byId("step-list").replaceChildren(emptyState("No steps", "Each answer that you give is listed here."));
    return;
  }
  const row = (step) => [
    String(step.step),
    step.date ? new Date(step.date).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "",
    step.source ?? "",
    step.images === null ? "" : number(step.images),
    element("b", {}, classesOf(step)),
    step.undoable && canLearn()
      ? element("button", { type: "button", onclick: () => confirmUndo(step) }, "Undo")
      : element("span.soft", {}, canLearn() ? "Cannot be undone" : ""),
  ];
  const header = ["Step", "When", "From", "Photos", "Classes", ""];
  byId("step-list").replaceChildren(table(header, steps.toReversed().slice(0, shown).map(row)));
  if (steps.length > shown) {
    const onclick = () => {
      shown += STEPS_A_PAGE;
      draw({ steps });
    };
    byId("step-list").append(element("button", { type: "button", onclick }, "Show earlier steps"));
  }
}

function classesOf(step) {
  const names = [...new Set([...Object.keys(step.per_class ?? {}), ...step.described])];
  const rest = names.length - MOST_CLASSES_NAMED;
  return names.slice(0, MOST_CLASSES_NAMED).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** A step's photos may be long gone, and then only a prompt Redo brings it back. */
function confirmUndo(step) {
  const dialog = byId("confirm");
  dialog.querySelector("h1").textContent = `Undo step ${step.step}?`;
  dialog.querySelector("p").textContent =
    `This takes back ${photos(step.images)} of ${classesOf(step)}. ` +
    "Redo works only until the model next changes.";
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue === "yes") undo([step.step], `Step ${step.step} is undone.`);
  };
  dialog.showModal();
}
