// The classes, with their counts and health. The weak ones come first.

import { join, remove, rename } from "./class-edits.js";
import { button, byId, element, emptyState, fill, number, quoted, table } from "./dom.js";
import { canLearn, changes, model } from "./model.js";
import { scoreCard } from "./score.js";

const MOST_SHOWN = 300;
const FEWEST_PHOTOS = 5;

export function start() {
  changes.addEventListener("change", draw);
  byId("class-filter").oninput = draw;
  draw();
}

function draw() {
  const wanted = byId("class-filter").value.trim().toLowerCase();
  const weakness = new Map(model.weak_classes.map((entry) => [entry.label, entry]));
  const names = model.classes
    .filter((name) => name.toLowerCase().includes(wanted))
    .sort((one, other) => weakness.has(other) - weakness.has(one) || one.localeCompare(other));
  if (!names.length) {
    const advice = wanted ? "Try fewer letters." : "Name a sheet in the inbox, or drop photos here.";
    byId("class-list").replaceChildren(emptyState("No class to show", advice));
    return;
  }

  const most = model.classes.reduce((most, name) => Math.max(most, model.counts[name] ?? 0), 1);
  // An imported class counts 0 photos, though it was trained on many.
  const isCounted = (name) => model.counts[name] > 0 || weakness.has(name);
  const row = (name) => [
    element("b", {}, name),
    isCounted(name) ? count(name, most) : element("span.soft", {}, "not recorded"),
    isCounted(name) ? health(weakness.get(name)) : "",
    canLearn() ? edits(name, weakness.get(name)?.looks_like) : "",
  ];
  const cut = names.length > MOST_SHOWN ? ` The first ${MOST_SHOWN} are shown: type to find the rest.` : "";
  fill(
    byId("class-list"),
    element("div.card", {}, scoreCard()),
    element("p.soft", {}, `${number(model.classes.length)} in all, and ${number(weakness.size)} to look at.${cut}`),
    table(["Class", "Photos", "Health", ""], names.slice(0, MOST_SHOWN).map(row)),
  );
}

function count(name, most) {
  return element(
    "div.row",
    {},
    element("progress", { max: most, value: model.counts[name], ariaHidden: "true" }),
    number(model.counts[name]),
  );
}

function health(weak) {
  if (!weak) return element("span.badge.good", {}, "Fine");
  const advice = [
    weak.too_few && "Teach it five photos or more.",
    weak.too_few && weak.images >= FEWEST_PHOTOS && "A burst counts as one.",
    weak.looks_like !== null && `Easily mixed up with ${quoted(weak.looks_like)}.`,
  ];
  return element(
    "span",
    {},
    element("span.badge.warning", {}, weak.looks_like === null ? "Few photos" : "Look-alike"),
    element("span.soft", {}, ` ${advice.filter(Boolean).join(" ")}`),
  );
}

function edits(name, lookAlike) {
  const hasOthers = model.classes.length > 1;
  return element(
    "div.row.end",
    {},
    button("Rename", () => rename(name)),
    hasOthers && button("Join", () => join(name, lookAlike)),
    hasOthers && button("Remove", () => remove(name)),
  );
}
