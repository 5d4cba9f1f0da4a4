// Photos from this device: the model names them, and they stay until they are taught or cleared.
//
// Each is asked about by itself, so that a bad file costs only its own place.

import * as actions from "./actions.js";
import { ContactSheet } from "./contact-sheet.js";
import { button, byId, element, fill, number } from "./dom.js";
import { BYTES_AROUND_A_FILE, teach, teachUnknown } from "./lessons.js";
import { canLearn, canLearnUnknown, changes, model } from "./model.js";
import { picturesOfFile } from "./pictures.js";
import { captionOf, predict, warningOf } from "./predictions.js";
import { chooseFiles } from "./receiving.js";
import * as service from "./service.js";

const REQUESTS_AT_ONCE = 3;
const MOST_ACTIONS_REMEMBERED = 100;

const sheet = new ContactSheet(byId("try-sheet"), name);
const lanes = Array.from({ length: REQUESTS_AT_ONCE }, () => Promise.resolve());
const taught = new Map(); // the photos of each action, for its undo
let refusals = []; // of the last drop

export function start() {
  byId("choose").onclick = chooseFiles;
  sheet.root.querySelector("header").append(button("Add photos", chooseFiles, "button.add"));
  changes.addEventListener("change", lookAgain);
  service.events.addEventListener("online", lookAgain);
  actions.afterUndoOrRedo.push(({ id, wasUndone }) => {
    const photos = taught.get(id) ?? [];
    if (!wasUndone) return remove(photos);
    if (photos.length) location.hash = "try";
    add(photos);
  });
  // They are nowhere else, if they were pasted or came from the camera.
  window.addEventListener("beforeunload", (event) => {
    if (sheet.grid.photos.some((photo) => photo.isBurst)) event.preventDefault();
  });
}

export const show = () => sheet.focus();

export function receive(files) {
  refusals = [];
  location.hash = "try";
  add(files.map((file) => photoOf([file], file.name)));
}

/** For a recording that could not be taught. */
export function keepBurst(files) {
  add([{ ...photoOf(files, `A burst of ${number(files.length)}`), isBurst: true }]);
}

const photoOf = (files, name) => ({ files, name, caption: "…", asked: 0, ...picturesOfFile(files[0]) });

function add(photos) {
  if (!photos.length) return;
  sheet.grid.add(photos);
  draw();
  if (!sheet.field.wasEdited) sheet.focus();
  photos.forEach(look);
}

function remove(photos) {
  sheet.grid.remove(photos);
  if (!sheet.grid.photos.length) sheet.field.reset(null, []);
  draw();
}

function lookAgain() {
  sheet.grid.photos.forEach(look);
  draw();
}

function look(photo) {
  const question = ++photo.asked;
  const isCurrent = () => question === photo.asked && sheet.grid.photos.includes(photo);
  photo.answered = lanes.shift().then(async () => {
    if (!isCurrent()) return;
    const found = await examine(photo);
    if (!isCurrent()) return; // a late answer must not overwrite a newer one
    if (found.refusal) {
      refusals.push(found.refusal);
      return remove([photo]);
    }
    Object.assign(photo, { prediction: null, caption: "", warning: "" }, found);
    sheet.grid.drawCaption(photo);
    suggestName();
  });
  lanes.push(photo.answered);
}

async function examine(photo) {
  const [file] = photo.files;
  const { bytes } = model.status.limits;
  if (file.size + 2 * BYTES_AROUND_A_FILE > bytes) {
    return { refusal: `${file.name} is over the limit of ${bytes / 2 ** 20} MiB. Scale it down.` };
  }
  if (!(await file.slice(0, 1).arrayBuffer().catch(() => null))) {
    return { refusal: `Cannot open ${file.name}. If it is a folder, drop the photos in it.` };
  }
  const watched = !photo.wasWatched;
  photo.wasWatched = true;
  const prediction = model.classes.length ? await predict(file, { watched }).catch(() => null) : null;
  if (prediction) return { prediction, caption: captionOf(prediction), warning: warningOf(prediction) };
  try {
    await photo.picture("small"); // which fails only if the file is at fault, or the service is down
  } catch (error) {
    if (error.status === 400 || error.status === 413) return { refusal: `${file.name}: ${error.message.replace(`${file.name} is`, "it is")}` };
  }
  return { warning: model.classes.length ? "No answer" : "" };
}

function suggestName() {
  if (sheet.field.wasEdited) return;
  const predictions = sheet.grid.photos.map((photo) => photo.prediction);
  const answers = new Set(predictions.map((each) => (each && !each.rejected ? each.label : null)));
  const likely = new Set(predictions.filter(Boolean).map((each) => each.top[0].label));
  sheet.field.reset(answers.size === 1 ? [...answers][0] : null, [...likely]);
}

function name({ label, ticked }) {
  answer(ticked, (photos, action, onSaved) => teach(photos, label, action, onSaved));
}

function answer(ticked, send) {
  const typed = sheet.field.input.value;
  actions.perform(async (action) => {
    await Promise.all(ticked.map((photo) => photo.answered)); // by then, bad files have left
    const photos = ticked.filter((photo) => sheet.grid.photos.includes(photo));
    if (!photos.length) return;
    await send(photos, action, (saved) => {
      taught.set(action, [...(taught.get(action) ?? []), ...saved]);
      remove(saved);
    });
    if (taught.size > MOST_ACTIONS_REMEMBERED) taught.delete(taught.keys().next().value);
    if (!sheet.grid.ticked.length) sheet.grid.tickAll(true);
    if (sheet.field.input.value === typed) sheet.field.reset(null, []); // or it is the next photos' name
  });
}

function draw() {
  const hasPhotos = sheet.grid.photos.length > 0;
  byId("try-sheet").hidden = !hasPhotos;
  byId("try-empty").hidden = hasPhotos;
  byId("refusals").hidden = !refusals.length;
  const dismiss = () => {
    refusals = [];
    draw();
  };
  fill(byId("refusals"), button("Dismiss", dismiss), element("b", {}, "Left out"), ...refusals.map((each) => element("p", {}, each)));
  sheet.setQuestion({
    heading: model.classes.length ? "What the model sees" : "What are these?",
    advice: canLearn() ? "To teach it, tick the photos of one class, and give their name." : "",
    buttons: [
      canLearnUnknown() && {
        text: "None of these",
        title: "The ticked photos are of no class: reject their like",
        run: (photos) => answer(photos, teachUnknown),
      },
      { text: "Clear", title: "Take the ticked photos off this page", run: remove, isHarmless: true },
    ],
  });
}
