// The camera: the model names what it sees, and a held button records a burst and teaches it.

import * as actions from "./actions.js";
import { countsOf, drawBox, fitLayer } from "./boxes.js";
import { byId, element, fill, number, quoted } from "./dom.js";
import { teach } from "./lessons.js";
import { canLearn, changes, findsObjects, model } from "./model.js";
import { NameField } from "./name-field.js";
import * as objects from "./objects.js";
import { captionOf, predict, warningOf } from "./predictions.js";
import { findIn } from "./scenes.js";
import { keepBurst } from "./try.js";
import { Viewfinder } from "./viewfinder.js";

const MILLISECONDS_BETWEEN_ANSWERS = 200;
const MILLISECONDS_BETWEEN_FRAMES = 250;
const MOST_FRAMES = 40;

const viewfinder = new Viewfinder(byId("viewfinder"));
const field = new NameField(drawButton);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let recording = null; // {frames, isHeld}
let session = 0; // it rises whenever the camera starts or stops

export function start() {
  const record = byId("record");
  record.before(field.element);
  byId("camera-start").onclick = () => switchOn();
  byId("camera-switch").onclick = () => switchOn({ isNext: true });
  byId("camera-stop").onclick = hide;
  byId("camera-boxes").hidden = !(canLearn() && model.status.can_find);
  byId("camera-boxes").onclick = async () => objects.receive([await viewfinder.frame()]);
  record.onpointerdown = (event) => {
    record.setPointerCapture(event.pointerId);
    if (event.button === 0) hold();
  };
  record.onkeydown = (event) => {
    if ((event.key === " " || event.key === "Enter") && !event.repeat) hold();
  };
  record.onpointerup = record.onpointercancel = record.onkeyup = record.onblur = release;
  record.oncontextmenu = (event) => event.preventDefault(); // a long press on a phone
  field.input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    record.focus();
  };
  viewfinder.onEnded = hide;
  changes.addEventListener("change", drawButton);
}

export function hide() {
  release();
  viewfinder.stop();
  session += 1;
  draw();
}

async function switchOn(options) {
  hide();
  const own = session;
  byId("camera-problem").textContent = "";
  try {
    await viewfinder.start(options);
  } catch (error) {
    if (own === session) byId("camera-problem").textContent = error.message;
    return;
  }
  if (own !== session) return;
  draw();
  keepAnswering(own);
}

/** One question at a time, so that answers cannot pile up or overtake each other. */
async function keepAnswering(own) {
  while (own === session) {
    const answer = document.hidden ? [] : await answerNow();
    if (own === session) fill(byId("live-answer"), ...answer);
    await pause(MILLISECONDS_BETWEEN_ANSWERS);
  }
}

async function answerNow() {
  if (!model.classes.length) return ["Give a name, and record a burst of it"];
  try {
    if (findsObjects()) return [showBoxes(await findIn(await viewfinder.frame()))];
    byId("live-boxes").replaceChildren();
    const prediction = await predict(await viewfinder.frame(), { watched: false });
    const warning = warningOf(prediction);
    return [captionOf(prediction), warning && element("span.badge.warning", {}, warning)];
  } catch (error) {
    return [error.message];
  }
}

function showBoxes({ size: [width, height], objects: found }) {
  fitLayer(byId("live-boxes"), { width, height });
  fill(byId("live-boxes"), ...found.map((each) => drawBox(element("div.box"), each, { width, height })));
  return countsOf(found);
}

async function hold() {
  if (recording) return;
  const label = field.name;
  if (!label) return setTimeout(() => field.input.focus()); // after the press has taken the focus
  const { frames } = (recording = { frames: [], isHeld: true });
  try {
    while (recording.isHeld && frames.length < MOST_FRAMES) {
      frames.push(await viewfinder.frame());
      drawButton();
      await pause(MILLISECONDS_BETWEEN_FRAMES);
    }
  } finally {
    recording = null;
    drawButton();
    if (frames.length) save(frames, label);
  }
}

function release() {
  if (recording) recording.isHeld = false;
}

function save(files, label) {
  actions.perform(async (action) => {
    try {
      await teach([{ files, isBurst: true }], label, action);
    } catch (error) {
      keepBurst(files);
      throw new Error(`${error.message} The burst is kept under Try.`);
    }
  });
}

function draw() {
  byId("camera-on").hidden = !viewfinder.isOn;
  byId("camera-off").hidden = viewfinder.isOn;
  byId("camera-switch").hidden = !viewfinder.hasOthers;
  byId("camera-bar").hidden = !canLearn();
  byId("live-answer").replaceChildren();
  byId("live-boxes").replaceChildren();
  field.reset(field.input.value, model.classes);
}

function drawButton() {
  const record = byId("record");
  const idle = field.name ? `Hold to record ${field.isNew ? "the new class " : ""}${quoted(field.name)}` : "Name it, then hold to record";
  record.textContent = recording ? `Recording: ${number(recording.frames.length)}` : idle;
  record.classList.toggle("danger", Boolean(recording));
}
