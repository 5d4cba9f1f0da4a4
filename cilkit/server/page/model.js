// What the page knows of the model. `changes` fires "change" when that is new.

import * as service from "./service.js";

export const changes = new EventTarget();
export const model = { status: null, classes: [] }; // with the other keys of /classes
export const canLearn = () => model.status.out !== null;
export const findsObjects = () => model.scenes > 0;
export const canLearnUnknown = () => canLearn() && model.status.can_learn_unknown && model.classes.length > 0;

let requests = 0;
let newestShown = 0;

export async function refresh() {
  const request = ++requests;
  const status = await service.get("health");
  if (status.revision === model.status?.revision) return;
  const classes = await service.get("classes");
  if (request < newestShown) return; // it was overtaken
  newestShown = request;
  Object.assign(model, { status }, classes);
  changes.dispatchEvent(new Event("change"));
}
