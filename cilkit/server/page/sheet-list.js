// The inbox's sheets, in sections.

import { button, byId, element, number } from "./dom.js";

const SHEETS_A_SECTION = 5; // until it is expanded
const SET_ASIDE = { discarded: "Discarded", none_of_these: "None of these" };
const SECTIONS = {
  suspect: "Check these labels",
  strangers: "Unknown",
  unsure: "Least sure",
  sure: "By class",
  later: "Later",
  aside: "Set aside",
};

const expanded = new Set(); // keys of sections
let latest = null; // what it was last asked to draw
let drawnFrom = "";

export const isSetAside = (sheet) => sheet.kind in SET_ASIDE;

export const suspectSheets = (state) =>
  state.suspects.map(({ label, suggested, photos }) => ({ kind: "suspect", label, suggestions: [suggested, label], photos }));

const sectionOf = (sheet) => (isSetAside(sheet) ? "aside" : sheet.later ? "later" : sheet.kind);
const sizeOf = (sheet) => sheet.count ?? sheet.photos.length;

/** `choose` gets the sheet that is clicked. One that is set aside comes without its photos. */
export function drawList(state, open, choose) {
  const aside = Object.keys(SET_ASIDE).map((kind) => ({ kind, label: null, suggestions: [], photos: [], count: state[kind] }));
  const sheets = [...state.sheets, ...suspectSheets(state), ...aside.filter(sizeOf)];
  const openIds = new Set(open?.photos.map(({ id }) => id));
  const current = sheets.findIndex((each) => (isSetAside(each) ? each.kind === open?.kind : openIds.has(each.photos[0].id)));
  latest = { sheets, current, choose };
  draw();
}

function draw() {
  const { sheets, current } = latest;
  const outline = JSON.stringify([current, [...expanded], sheets.map((each) => [sectionOf(each), each.kind, each.label, sizeOf(each)])]);
  if (outline === drawnFrom) return;
  drawnFrom = outline;
  byId("sheets").replaceChildren(...Object.keys(SECTIONS).flatMap(section));
}

function section(key) {
  const { sheets, current } = latest;
  const positions = [...sheets.keys()].filter((each) => sectionOf(sheets[each]) === key);
  if (!positions.length) return [];
  const count = positions.reduce((sum, each) => sum + sizeOf(sheets[each]), 0);
  const shown = positions.filter((position, rank) => expanded.has(key) || rank < SHEETS_A_SECTION || position === current);
  const toggle = () => {
    if (!expanded.delete(key)) expanded.add(key);
    draw();
  };
  const hidden = positions.length - shown.length;
  const more = button(hidden ? `${number(hidden)} more` : "Show fewer", toggle, "button.more");
  return [
    element("h2", {}, SECTIONS[key], element("span.count", {}, number(count))),
    ...shown.map((position) => entry(position, positions.indexOf(position))),
    ...(hidden || expanded.has(key) ? [more] : []),
  ];
}

function entry(position, rank) {
  const sheet = latest.sheets[position];
  return element(
    `button.entry.${sectionOf(sheet)}`,
    { ariaCurrent: String(position === latest.current), onclick: () => latest.choose(latest.sheets[position]) },
    element("span.title", {}, SET_ASIDE[sheet.kind] ?? sheet.label ?? `Group ${rank + 1}`),
    element("span.count", {}, number(sizeOf(sheet))),
  );
}
