// How far the inbox has come, and how good the model is by now.

import { byId, element, fill, number, photos } from "./dom.js";
import { model } from "./model.js";
import { scoreCard } from "./score.js";

const MOST_UNREADABLE_SHOWN = 50;
let drawnFrom = ""; // so that a poll does not swap a button under the pointer

/** `sheetOf(label)` gives a function that opens that class's sheet, if it has one. */
export function drawProgress(state, sheetOf) {
  const { sheets, suspects, ...counts } = state;
  const outline = JSON.stringify([counts, model.status.revision, sheets.map((each) => each.photos[0].id)]);
  if (outline === drawnFrom) return;
  drawnFrom = outline;

  const { found, read, reading, sorting, labelled, unreadable, finds_strangers } = state;
  const total = found - unreadable.length - state.discarded - state.none_of_these;
  const activity = reading ? `Reading: ${number(read)} of ${number(found)}` : sorting && "Sorting again";
  const doubted = sheets.filter((each) => each.kind !== "sure").flatMap((each) => each.photos);
  const wasOpen = byId("progress").querySelector("details.note")?.open ?? false;
  const causes = unreadable.slice(0, MOST_UNREADABLE_SHOWN).map(({ name, cause }) => element("p", {}, `${name}: ${cause}`));
  fill(
    byId("progress"),
    element("p", {}, element("b", {}, number(labelled)), ` of ${photos(total)} labelled`),
    element("progress", { max: total || 1, value: labelled, ariaLabel: "Labelled" }),
    element("p.soft.activity", {}, activity && element("span.spinner"), activity),
    model.classes.length > 0 && scoreCard(sheetOf, doubted.length),
    !finds_strangers && element("p.note", {}, "It cannot spot new classes yet. Teach five photos of a few classes."),
    unreadable.length > 0 &&
      element("details.note", { open: wasOpen }, element("summary", {}, `${number(unreadable.length)} cannot be read`), ...causes),
  );
}
