// The photos whose boxes are still to be checked: those from this device, and then the inbox's.
//
// A scene is {name, picture(size), find(), teach(objects, action)}, and gains a `draft` of its boxes.

import { model } from "./model.js";
import { picturesInInbox, picturesOfFile } from "./pictures.js";
import * as service from "./service.js";

export const findIn = (file) => service.post("boxes/find", service.formOf([file]));

export const sceneOfFile = (file) => ({
  name: file.name,
  ...picturesOfFile(file),
  find: () => findIn(file),
  teach: (objects, action) => service.post("boxes/learn", service.formOf([file], { boxes: JSON.stringify({ objects }) }), action),
});

const inInbox = new Map(); // by id, so that a scene keeps its draft

export function sceneInInbox({ id, name }) {
  if (!inInbox.has(id)) {
    const find = () => service.get(`inbox/photos/${id}/boxes`);
    const teach = (objects, action) => service.post(`inbox/photos/${id}/boxes`, { objects }, action);
    inInbox.set(id, { id, name, ...picturesInInbox(id), find, teach });
  }
  return inInbox.get(id);
}

export async function scenesInInbox() {
  return model.status.inbox === null ? [] : (await service.get("inbox/scenes")).photos.map(sceneInInbox);
}
