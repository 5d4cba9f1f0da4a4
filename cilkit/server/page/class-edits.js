// Renaming, joining and removing a class.

import * as actions from "./actions.js";
import { ask } from "./dialog.js";
import { element, photos, quoted } from "./dom.js";
import { model } from "./model.js";
import * as service from "./service.js";
import { toast } from "./toast.js";

const UNDOING = "Undo takes it back, until the service restarts or someone else teaches the model.";
const itsPhotos = (name) => (model.counts[name] ? `its ${photos(model.counts[name])}` : "all that it has learnt");

export async function rename(name) {
  const field = element("input", { value: name, ariaLabel: "The new name", required: true, maxLength: 200 });
  const lines = ["The old name will still lead to it."];
  if (!(await ask({ heading: `Rename ${quoted(name)}`, lines, field, yes: "Rename" }))) return;
  const newName = field.value.trim();
  if (newName === name) return;
  const other = await service.classFor(newName);
  if (other && other !== name) return join(name, other, `That name leads to the class ${quoted(other)} already.`);
  edit({ rename: { [name]: newName } }, `${quoted(name)} is now ${quoted(newName)}.`);
}

export async function join(name, likely, why) {
  const others = model.classes.filter((each) => each !== name).sort((one, other) => one.localeCompare(other));
  const options = others.map((each) => element("option", { value: each, selected: each === likely }, each));
  const field = element("select", { ariaLabel: "The class to join", required: true }, element("option", { value: "" }, "Choose a class"), ...options);
  const lines = [why, `The class that you choose gets ${itsPhotos(name)}, and its name leads there. ${UNDOING}`];
  if (!(await ask({ heading: `Join ${quoted(name)} to another class`, lines, field, yes: "Join" }))) return;
  edit({ join: { [name]: field.value } }, `${quoted(name)} is now part of ${quoted(field.value)}.`);
}

export async function remove(name) {
  const lines = [`The model will forget the class and ${itsPhotos(name)}. Those in the inbox will be unlabelled again.`, UNDOING];
  if (!(await ask({ heading: `Remove ${quoted(name)}?`, lines, yes: "Remove the class", isDangerous: true }))) return;
  edit({ remove: [name] }, `${quoted(name)} is removed.`);
}

function edit(change, news) {
  actions.perform(async (action) => {
    await service.post("classes/edit", change, action);
    toast(news);
  });
}
