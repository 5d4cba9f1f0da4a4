// The expected score as it rises, and what to label next.

import { button, element, percent, photos } from "./dom.js";
import { recall, remember } from "./memory.js";
import { canLearn, changes, findsObjects, model } from "./model.js";

const MOST_POINTS = 200;
const MOST_CLASSES_ADVISED = 3;
const SVG = "http://www.w3.org/2000/svg";

changes.addEventListener("change", noteScore);

/** An undo takes the later points back too. */
function noteScore() {
  const learnt = Object.values(model.counts).reduce((sum, count) => sum + count, 0);
  const trail = recall(`scores of ${model.status.out}`, []).filter((point) => point.learnt < learnt);
  if (model.expected) trail.push({ learnt, top1: model.expected.top1 });
  remember(`scores of ${model.status.out}`, trail.slice(-MOST_POINTS));
}

/**
 * `sheetOf(label)` gives a function that opens that class's sheet, if it has one. `doubted` is how
 * many waiting photos the model does not know, or is not sure of.
 */
export function scoreCard(sheetOf = () => null, doubted = 0) {
  const { expected, expected_reason } = model;
  if (!expected) {
    return element("div.score", {}, element("p.figure", {}, "No expected score yet"), element("p.soft.detail", {}, expected_reason));
  }
  const range = `${Math.round(100 * expected.low)} to ${percent(expected.high)}`;
  return element(
    "div.score",
    {},
    element("p.figure", {}, element("b", {}, percent(expected.top1)), " expected right", curve()),
    element("p.soft.detail", {}, `Most likely ${range}, on new photos like those learnt.`),
    findsObjects() && element("p.soft.detail", {}, "That is for naming objects, and not for finding them."),
    !model.advice && element("p.soft.detail", {}, "That is an estimate from guessed labels."),
    model.advice && canLearn() && advice(sheetOf, doubted),
  );
}

/** The model judges by the photos that it has learnt, and the easy ones tend to come first. */
function advice(sheetOf, doubted) {
  const { more_photos_pay, gain_from_doubling, classes } = model.advice;
  if (!more_photos_pay) {
    const rest = doubted ? ` But it is still in doubt about ${photos(doubted)} here.` : "";
    return element("p.advice", {}, `More photos like those learnt have stopped paying.${rest}`);
  }
  const chip = ({ label }) => {
    const open = sheetOf(label);
    return open ? button(label, open, "button.chip") : element("span.chip", {}, label);
  };
  const title = `Twice the photos should gain about ${Math.round(100 * gain_from_doubling)} in every 100.`;
  return element("p.advice", { title }, "Label next: ", ...classes.slice(0, MOST_CLASSES_ADVISED).map(chip));
}

function curve() {
  const scores = recall(`scores of ${model.status.out}`, []).map((point) => point.top1);
  if (scores.length < 2) return null;
  const low = Math.min(...scores, 0.9);
  const points = scores.map((score, at) => `${(60 * at) / (scores.length - 1)},${(20 * (1 - score)) / (1 - low)}`);
  const line = document.createElementNS(SVG, "polyline");
  line.setAttribute("points", points.join(" "));
  const chart = document.createElementNS(SVG, "svg");
  chart.setAttribute("viewBox", "-1 -1 62 22");
  Object.assign(chart, { role: "img", ariaLabel: `It was ${percent(scores[0])} at first.` }).append(line);
  return chart;
}
