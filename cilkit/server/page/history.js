// The model's steps, the latest first, each with its undo.

import * as actions from "./actions.js";
import { ask } from "./dialog.js";
import { button, byId, element, emptyState, listing, number, photos, quoted, table } from "./dom.js";
import { canLearn, changes } from "./model.js";
import * as service from "./service.js";
import { clearError, showError, toast } from "./toast.js";

const STEPS_A_PAGE = 200;
const MOST_CLASSES_NAMED = { inARow: 3, inTheDialog: 40 };
let shown = STEPS_A_PAGE;
let requests = 0;

export function start() {
  changes.addEventListener("change", () => byId("history-view").hidden || show());
}

export async function show() {
  const request = ++requests;
  try {
    const { steps } = await service.get("history");
    if (request === requests) draw(steps);
    clearError("history");
  } catch (error) {
    showError(error, "history");
  }
}

function draw(steps) {
  if (!steps.length) {
    byId("step-list").replaceChildren(emptyState("No steps", "Each answer that you give is listed here."));
    return;
  }
  const row = (step) => [
    element("span", {}, element("span.narrow", {}, "Step "), String(step.step)),
    step.date ? new Date(step.date).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "",
    step.source ?? "",
    [step.images && photos(step.images), rejectedBy(step) && `${number(rejectedBy(step))} ruled out`].filter(Boolean).join(", "),
    element("b", {}, summaryOf(step)),
    step.undoable && canLearn()
      ? button("Undo", () => confirmUndo(step, steps))
      : element("span.soft", {}, canLearn() ? "Cannot be undone" : ""),
  ];
  const header = ["Step", "When", "From", "Photos", "Classes", ""];
  byId("step-list").replaceChildren(table(header, steps.toReversed().slice(0, shown).map(row)));
  const showMore = () => {
    shown += STEPS_A_PAGE;
    draw(steps);
  };
  if (steps.length > shown) byId("step-list").append(button("Show earlier steps", showMore));
}

const taughtBy = (step) => [...new Set([...Object.keys(step.per_class ?? {}), ...step.new_classes, ...step.described])];
const rejectedBy = (step) => Object.values(step.ruled_out).reduce((sum, count) => sum + count, step.unknown);

function summaryOf(step) {
  const names = taughtBy(step);
  const rest = names.length - MOST_CLASSES_NAMED.inARow;
  if (names.length) return names.slice(0, MOST_CLASSES_NAMED.inARow).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
  if (!rejectedBy(step)) return "";
  return step.unknown ? "none of these" : `not ${Object.keys(step.ruled_out).join(", ")}`;
}

/** A step's photos may be long gone, and then only a prompt Redo brings it back. */
async function confirmUndo(step, steps) {
  const taughtByOthers = new Set(steps.filter((other) => other !== step).flatMap(taughtBy));
  const lost = taughtBy(step).filter((name) => !taughtByOthers.has(name));
  const thinned = taughtBy(step).filter((name) => taughtByOthers.has(name));
  const what = lost.length === 1 ? `the class ${quoted(lost[0])}` : `${number(lost.length)} classes`;
  const isAgreed = await ask({
    heading: lost.length ? `Undo step ${step.step}, and forget ${what}?` : `Undo step ${step.step}?`,
    lines: [
      `This takes back ${photos(step.images + rejectedBy(step))}.`,
      lost.length > 0 && `The model will no longer know ${listing(lost, MOST_CLASSES_NAMED.inTheDialog)}.`,
      thinned.length > 0 && `Some photos will stay of ${listing(thinned, MOST_CLASSES_NAMED.inTheDialog)}.`,
      "Redo brings it back, until the model next changes or the service restarts. After that, only its photos can.",
    ],
    yes: lost.length > 1 ? `Forget ${what}` : "Undo the step",
    isDangerous: true,
  });
  if (!isAgreed) return;
  actions.perform(async (action) => {
    await service.post(`undo?step=${step.step}`, null, action);
    toast(`Step ${step.step} is undone.`);
  });
}
