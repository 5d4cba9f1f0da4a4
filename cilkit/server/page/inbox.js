// The inbox: a list of sheets, and the one that is being answered.
//
// The list follows the service. The open sheet never changes by itself, so that an answer covers
// exactly the photos that were seen.

import { ContactSheet } from "./contact-sheet.js";
import { byId, element, emptyState, number, percent, photos, showError } from "./dom.js";
import { canLearn, changes, model, noteTaught } from "./model.js";
import * as service from "./service.js";

const SECTIONS = { strangers: "Unknown", unsure: "Least sure", sure: "By class" };
const MILLISECONDS_BETWEEN_POLLS = { busy: 1000, idle: 4000 };
const SECONDS_FOR_SORTING = 3; // after that, the next sheet is taken from the earlier order
const MOST_UNREADABLE_SHOWN = 50;
const SHEETS_A_SECTION = 5; // until it is expanded

let state = null; // what /inbox last gave
let open = null; // the sheet on show
let listed = ""; // what the list was last drawn from
let requests = 0;
let newestShown = 0;
const leftForLater = new Set(); // ids of photos
const expanded = new Set(); // kinds of sheet

const sheet = new ContactSheet(byId("inbox-sheet"), { answer, leave, leaveText: "Later" });

export function start() {
  draw();
  if (model.status.inbox === null) return;
  changes.addEventListener("undone", () => openNext().catch(showError));
  poll();
}

async function poll() {
  if (!document.hidden && !sheet.isBusy) {
    try {
      await fetchState(state ? 0 : SECONDS_FOR_SORTING);
      if (!open) openSheet(nextSheet());
    } catch (error) {
      if (error.status > 401) showError(error); // the banner and the token's form tell of the rest
    }
  }
  const isBusy = !state || state.reading || state.sorting;
  setTimeout(poll, MILLISECONDS_BETWEEN_POLLS[isBusy ? "busy" : "idle"]);
}

async function fetchState(wait) {
  const request = ++requests;
  const fetched = await service.get(`inbox?wait=${wait}`);
  if (request < newestShown) return; // it was overtaken
  newestShown = request;
  state = fetched;
  draw();
}

async function openNext() {
  await fetchState(SECONDS_FOR_SORTING);
  openSheet(nextSheet());
}

function nextSheet() {
  const isLeft = (each) =>
    2 * each.photos.filter(({ id }) => leftForLater.has(id)).length > each.photos.length;
  if (state.sheets.every(isLeft)) leftForLater.clear();
  return state.sheets.find((each) => !isLeft(each)) ?? null;
}

function leave() {
  if (sheet.isBusy) return;
  for (const { id } of sheet.photos) leftForLater.add(id);
  openSheet(nextSheet());
}

async function answer({ label, ticked, unticked }) {
  const ids = (some) => some.map(({ id }) => id);
  const body = { label, photos: ids(ticked), unticked: ids(unticked) };
  try {
    noteTaught([await service.postJson("inbox/label", body)]);
  } catch (error) {
    if (error.status === 409) await openNext();
    throw error;
  }
  if (ticked.length + unticked.length < sheet.photos.length) {
    sheet.remove(ticked);
    open = { ...open, photos: open.photos.filter(({ id }) => !body.photos.includes(id)) };
    sheet.resetName(open.label, open.suggestions);
    await fetchState(0);
  } else {
    open = null; // so that a poll goes on from here, should this request fail
    await openNext();
  }
}

function openSheet(chosen) {
  open = chosen;
  draw();
  if (!chosen) return;
  sheet.show({
    ...wording(chosen),
    label: chosen.label,
    suggestions: chosen.suggestions,
    photos: chosen.photos.map(({ id, name, confidence }) => ({
      id,
      name,
      caption: confidence === null ? "" : percent(confidence),
      picture: (size) => service.picture(id, size),
    })),
  });
}

function wording({ kind, label }) {
  if (!canLearn()) {
    const advice = kind === "unsure" ? "The model is not sure of these." : "";
    return { heading: label ?? "Like no class that the model knows", advice };
  }
  if (kind === "strangers") {
    return {
      heading: "What are these?",
      advice: "They look alike, and like no known class. Untick the odd ones, and type a name.",
    };
  }
  const doubt = kind === "unsure" ? "The model is not sure." : "The least sure come first.";
  return {
    heading: `Are these “${label}”?`,
    advice: `${doubt} Untick those that are not, and press Enter. Or type the right name.`,
  };
}

function draw() {
  byId("inbox-sheet").hidden = !open;
  byId("inbox-empty").hidden = Boolean(open);
  if (!open) byId("inbox-empty").replaceChildren(whyEmpty());
  byId("inbox-view").classList.toggle("bare", !state?.found);
  if (!state) return;
  drawProgress();
  drawList();
}

function whyEmpty() {
  const { inbox, out } = model.status;
  if (inbox === null) {
    return emptyState(
      "This service has no inbox",
      "To label a folder of photos, start it again with --inbox FOLDER. Or drop photos here to try the model.",
    );
  }
  if (!state || state.reading || state.sorting) {
    return emptyState("Reading the inbox", "The first sheet opens in a moment.", { busy: true });
  }
  if (!state.found) {
    return emptyState("The inbox is empty", `Copy photos into “${inbox}”, and they will appear here.`);
  }
  if (!state.labelled) {
    return emptyState("No photo can be read", "The list of unreadable files says why. Replace them.");
  }
  const saved = out === null ? "" : `The model is saved as “${out}”. `;
  return emptyState("Every photo is labelled", `${saved}New photos in “${inbox}” will appear here.`);
}

function drawProgress() {
  const { found, read, reading, sorting, labelled, unreadable, finds_strangers } = state;
  const total = found - unreadable.length;
  const wasOpen = byId("progress").querySelector("details")?.open ?? false;
  const activity = reading ? `Reading: ${number(read)} of ${number(found)}` : sorting && "Sorting again";
  const parts = [
    element("p", {}, element("b", {}, number(labelled)), ` of ${photos(total)} labelled`),
    element("progress", { max: total || 1, value: labelled, ariaLabel: "Labelled" }),
    element("p.soft.activity", {}, activity && element("span.spinner"), activity),
    !finds_strangers &&
      element("p.note", {}, "It cannot spot new classes yet. Teach five photos of a few classes."),
    unreadable.length > 0 &&
      element(
        "details.note",
        { open: wasOpen },
        element("summary", {}, `${number(unreadable.length)} cannot be read`),
        ...unreadable
          .slice(0, MOST_UNREADABLE_SHOWN)
          .map(({ name, cause }) => element("p", {}, `${name}: ${cause}`)),
      ),
  ];
  byId("progress").replaceChildren(...parts.filter(Boolean));
}

function drawList() {
  const openIds = new Set(open?.photos.map(({ id }) => id));
  const current = state.sheets.findIndex((each) => openIds.has(each.photos[0].id));
  const outline = JSON.stringify([
    current,
    openIds.size,
    [...expanded],
    state.sheets.map((each) => [each.kind, each.label, each.photos.length]),
  ]);
  if (outline === listed) return;
  listed = outline;
  byId("sheets").replaceChildren(...Object.keys(SECTIONS).flatMap((kind) => section(kind, current)));
}

function section(kind, current) {
  const positions = [...state.sheets.keys()].filter((each) => state.sheets[each].kind === kind);
  if (!positions.length) return [];
  const count = positions.reduce((sum, each) => sum + state.sheets[each].photos.length, 0);
  const shown = positions.filter(
    (position, rank) => expanded.has(kind) || rank < SHEETS_A_SECTION || position === current,
  );
  const toggle = () => {
    if (!expanded.delete(kind)) expanded.add(kind);
    drawList();
  };
  const hidden = positions.length - shown.length;
  const toggleText = hidden ? `${number(hidden)} more` : "Show fewer";
  return [
    element("h2", {}, SECTIONS[kind], element("span.count", {}, number(count))),
    ...shown.map((position) => entry(position, position === current)),
    ...(hidden || expanded.has(kind) ? [element("button.more", { onclick: toggle }, toggleText)] : []),
  ];
}

function entry(position, isOpen) {
  const { kind, label, photos: own } = isOpen ? open : state.sheets[position];
  return element(
    `button.entry.${kind}`,
    { ariaCurrent: String(isOpen), onclick: () => sheet.isBusy || openSheet(state.sheets[position]) },
    element("span.title", {}, label ?? `Group ${position + 1}`),
    element("span.count", {}, number(own.length)),
  );
}
