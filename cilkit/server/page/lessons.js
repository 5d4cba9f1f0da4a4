// Teaching photos from this device, and telling what became of a lesson.

import { listing, photos, quoted } from "./dom.js";
import { model } from "./model.js";
import * as service from "./service.js";
import { toast } from "./toast.js";

export const BYTES_AROUND_A_FILE = 1024; // its part's headers
const MOST_SUSPECTS_NAMED = 3;

/** A shot is `{files, isBurst}`. `onSaved` gets those of each request as it is acknowledged. */
export async function teach(shots, label, action, onSaved = () => {}) {
  const results = [];
  try {
    for (const some of requestsOf(shots)) {
      const path = `learn?relearn=true&burst=${Boolean(some[0].isBurst)}`; // a person is looking at them
      results.push(await service.post(path, formOf(some, { label }), action));
      onSaved(some);
    }
  } finally {
    if (results.length) tellOf(results);
  }
}

export async function teachUnknown(shots, action, onSaved) {
  for (const some of requestsOf(shots)) {
    await service.post("learn-unknown", formOf(some), action);
    onSaved(some);
  }
  toast(`Saved ${photos(shots.length)} as of no known class.`);
}

/** A large upload has a result for each request. */
export function tellOf(results) {
  const total = (key) => results.reduce((sum, result) => sum + result[key], 0);
  const label = quoted(results[0].label);
  const saved = total("learnt") + total("moved");
  const suspects = results.flatMap((result) => result.health?.suspect_labels ?? []);
  const doubt = () => listing([...new Set(suspects.map(({ path }) => path))], MOST_SUSPECTS_NAMED);
  const look = results.flatMap((result) => result.health?.new_looks ?? [])[0];
  const news = [
    saved && `Saved ${photos(saved)} as ${label}.`,
    total("moved") && `Moved from another class: ${total("moved")}.`,
    total("skipped") && `Already learnt as ${label}: ${photos(total("skipped"))}.`,
    suspects.length && `Check ${doubt()}: more like ${quoted(suspects[0].suggested)}.`,
    look && `Only ${look.classes.length} classes have photos that look like these. Add some of every class.`,
  ];
  toast(news.filter(Boolean).join(" ") || `Noted: these are not ${label}.`);
}

const formOf = (shots, fields) => service.formOf(shots.flatMap((shot) => shot.files), fields);

/** The shots, in as few requests as the limits allow. A burst has one to itself. */
function requestsOf(shots) {
  const { files: mostFiles, bytes } = model.status.limits;
  const requests = [];
  let room = 0;
  for (const shot of shots.filter((each) => !each.isBurst)) {
    const size = shot.files[0].size + BYTES_AROUND_A_FILE;
    if (size > room || requests.at(-1).length === mostFiles) {
      requests.push([]);
      room = bytes - BYTES_AROUND_A_FILE;
    }
    requests.at(-1).push(shot);
    room -= size;
  }
  return [...requests, ...shots.filter((each) => each.isBurst).map((burst) => [burst])];
}
