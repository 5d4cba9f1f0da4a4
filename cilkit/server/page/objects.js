// For a model that finds objects: one photo at a time, whose boxes a person corrects and teaches.

import * as actions from "./actions.js";
import { BoxEditor, draftOf } from "./box-editor.js";
import { countsOf } from "./boxes.js";
import { byId, element, isDialogOpen, number } from "./dom.js";
import { recall, remember } from "./memory.js";
import { canLearn, model } from "./model.js";
import { hasKeyboard, NameField } from "./name-field.js";
import { draw as drawPicture } from "./pictures.js";
import { chooseFiles } from "./receiving.js";
import { sceneInInbox, sceneOfFile, scenesInInbox } from "./scenes.js";
import * as service from "./service.js";
import { startsAName } from "./sheet-keys.js";
import { clearError, showError, toast } from "./toast.js";

const MOST_ACTIONS_REMEMBERED = 100;
const ADVICE = "Drag to draw a box, to move one, or to pull its corner. Box every object: the rest is taught as background.";

const editor = new BoxEditor({ change: drawControls, select: showName, added: askForName });
const field = new NameField(() => field.wasEdited && editor.selected && editor.rename(field.name));
const answered = new Map(); // the scene of each action, for its undo
let dropped = [];
let inInbox = [];
let open = null;
let requests = 0;

const scenes = () => [...dropped, ...inInbox];
const isEdited = (scene) => scene?.draft?.earlier.length > 0;
const boxes = (count) => `${number(count)} ${count === 1 ? "box" : "boxes"}`;

export function start() {
  byId("scene-stage").append(editor.element);
  byId("teach-boxes").before(field.element);
  byId("scene-bar").hidden = byId("box-tools").hidden = !canLearn();
  const clicks = {
    "choose-scenes": chooseFiles,
    "add-scenes": chooseFiles,
    "previous-scene": () => openScene(neighbour(-1)),
    "next-scene": () => openScene(neighbour(+1)),
    "discard-scene": discard,
    "add-box": () => editor.addInTheMiddle(),
    "delete-box": () => editor.remove(),
    "undo-box": () => editor.undo(),
    "teach-boxes": teach,
  };
  for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
  document.addEventListener("keydown", onKey, { capture: true }); // before the page's own undo
  actions.events.addEventListener("busy", drawControls);
  actions.afterUndoOrRedo.push(reopen);
  window.addEventListener("beforeunload", (event) => [open, ...scenes()].some(isEdited) && event.preventDefault());
  drawControls();
}

/** The open scene never changes by itself. */
export async function catchUp() {
  const request = ++requests;
  const found = await scenesInInbox();
  if (request !== requests) return;
  inInbox = found;
  if (open && !open.hasFailed) drawControls();
  else openScene(open ?? scenes()[0]);
}

export function receive(files) {
  const added = files.map(sceneOfFile);
  dropped = [...added, ...dropped];
  location.hash = "objects";
  if (added.length) openScene(added[0]);
}

function neighbour(by) {
  const all = scenes();
  return all.at((all.indexOf(open) + by) % all.length);
}

/** A scene that was only looked at is asked about again, since the model may have learnt more. */
async function openScene(scene = null) {
  open = scene;
  editor.show(null);
  if (!scene) return;
  const image = element("img", { alt: "", draggable: false });
  byId("scene-picture").replaceChildren(image);
  const isKept = isEdited(scene) || scene.wasTaught;
  if (!isKept) scene.draft = null;
  scene.hasFailed = false;
  drawControls();
  try {
    const [draft] = await Promise.all([isKept ? scene.draft : scene.find().then(draftOf), drawPicture(image, () => scene.picture("large"))]);
    if (image.isConnected && scene === open) editor.show((scene.draft = draft));
    clearError("scene");
  } catch (error) {
    const isTheFilesFault = [400, 404, 413].includes(error.status);
    showError(error, isTheFilesFault ? "action" : "scene");
    if (isTheFilesFault) putAway(scene);
    else scene.hasFailed = true;
  }
}

function putAway(scene) {
  const next = neighbour(+1);
  dropped = dropped.filter((other) => other !== scene);
  inInbox = inInbox.filter((other) => other !== scene);
  requests += 1; // a list that is on its way may still have it
  if (scene === open) openScene(next === scene ? null : next);
  else drawControls();
}

function teach() {
  if (!open?.draft || actions.isBusy() || !canLearn()) return;
  const objects = open.draft.objects.map(({ label, box }) => ({ label, box }));
  const unnamed = objects.findIndex(({ label }) => !label);
  if (unnamed >= 0) {
    editor.select(unnamed);
    return askForName();
  }
  answer(async (scene, action) => {
    await scene.teach(objects, action);
    scene.wasTaught = true;
    toast(`Saved ${scene.name}, with ${boxes(objects.length)}.`);
  });
}

function discard() {
  if (!open.id) return putAway(open);
  answer(async (scene, action) => {
    await service.post("inbox/mark", { mark: "discarded", photos: [scene.id] }, action);
    toast(`Discarded ${scene.name}. No file is deleted.`);
  });
}

function answer(send) {
  const scene = open;
  actions.perform(async (action) => {
    await send(scene, action).catch((error) => {
      if (error.answered?.length) putAway(scene); // by another tab
      throw error;
    });
    answered.set(action, scene);
    if (answered.size > MOST_ACTIONS_REMEMBERED) answered.delete(answered.keys().next().value);
    if (scene.id) {
      const { id, name, wasTaught, draft } = scene;
      const kept = { action, id, name, wasTaught, found: draft && { size: [draft.size.width, draft.size.height], objects: draft.objects } };
      remember("scenes", [...recall("scenes", []), kept].slice(-MOST_ACTIONS_REMEMBERED));
    }
    if (scene.draft) scene.draft.earlier = [];
    putAway(scene);
  });
}

/** After a reload, only the inbox's photos are still there to show. */
function reopen({ id, wasUndone }) {
  const kept = recall("scenes", []).find(({ action }) => action === id);
  const restored = () => Object.assign(sceneInInbox(kept), { wasTaught: kept.wasTaught, draft: kept.found && draftOf(kept.found) });
  const scene = answered.get(id) ?? (kept && restored());
  if (!scene) return;
  if (!wasUndone) return putAway(scene);
  if (!scene.id) dropped.unshift(scene);
  location.hash = "objects";
  openScene(scene);
}

function showName() {
  field.input.disabled = !editor.selected;
  field.reset(editor.selected?.label, editor.selected ? model.classes : []);
}

function askForName() {
  if (editor.selected.label || !hasKeyboard()) editor.focus();
  if (!editor.selected.label) field.input.focus();
}

function onKey(event) {
  if (!editor.element.checkVisibility() || !open?.draft || isDialogOpen() || event.isComposing) return;
  const run = actionFor(event);
  if (run) {
    event.preventDefault();
    event.stopImmediatePropagation();
    if (!event.repeat && !actions.isBusy()) run();
  } else if (event.target.matches(".box") && event.key !== "Backspace" && startsAName(event)) {
    field.input.focus();
    field.input.select();
  }
}

function actionFor(event) {
  const { key, target, shiftKey } = event;
  if (target === field.input) return (key === "Enter" || key === "Escape") && (() => editor.focus());
  if (event.ctrlKey || event.metaKey) {
    const { earlier, later } = open.draft;
    if (key === "Enter") return teach;
    const isZ = !event.altKey && !actions.isBusy() && actions.shortcutKey(event) === "z";
    return isZ && (shiftKey ? later.length > 0 && (() => editor.redo()) : earlier.length > 0 && (() => editor.undo()));
  }
  const by = { PageDown: +1, PageUp: -1 }[key];
  return by && (() => openScene(neighbour(by)));
}

function drawControls() {
  byId("scene").hidden = !open;
  byId("no-scene").hidden = Boolean(open);
  if (!open) return;
  const all = scenes();
  const objects = open.draft?.objects;
  const isBusy = actions.isBusy() || !objects;
  byId("scene").ariaBusy = String(isBusy);
  editor.element.inert = isBusy || !canLearn();
  byId("scene-counts").textContent = objects ? countsOf(objects) : "Looking…";
  byId("scene-advice").textContent = canLearn() ? ADVICE : "";
  byId("scene-name").textContent = all.includes(open) ? `${open.name}, ${number(all.indexOf(open) + 1)} of ${number(all.length)}` : open.name;
  byId("discard-scene").textContent = open.id ? "Discard" : "Clear";
  byId("discard-scene").disabled = actions.isBusy() || (Boolean(open.id) && !canLearn());
  byId("previous-scene").disabled = byId("next-scene").disabled = all.every((scene) => scene === open);
  byId("add-box").disabled = byId("teach-boxes").disabled = field.element.inert = isBusy;
  byId("delete-box").disabled = isBusy || !editor.selected;
  byId("undo-box").disabled = isBusy || !isEdited(open);
  byId("teach-boxes").textContent = actions.isBusy() ? "Learning…" : teachText(objects ?? []);
}

function teachText(objects) {
  if (objects.some(({ label }) => !label)) return "Name every box";
  return objects.length ? `Teach ${boxes(objects.length)}` : "Teach it as background";
}
