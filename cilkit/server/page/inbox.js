// The inbox: the sheet that is being answered, beside the list of the others.
//
// The list follows the service. The open sheet never changes by itself, so that an answer covers
// exactly the photos that were seen.

import * as actions from "./actions.js";
import { ContactSheet } from "./contact-sheet.js";
import { byId, percent, photos, quoted } from "./dom.js";
import { drawProgress } from "./inbox-progress.js";
import { questionOf, whyEmpty } from "./inbox-wording.js";
import { tellOf } from "./lessons.js";
import { recall, remember } from "./memory.js";
import { canLearn, canLearnUnknown, model, refresh } from "./model.js";
import { picturesInInbox } from "./pictures.js";
import * as service from "./service.js";
import { drawList, isSetAside, suspectSheets } from "./sheet-list.js";
import { clearError, showError, toast } from "./toast.js";

const MILLISECONDS_BETWEEN_POLLS = { busy: 1000, idle: 4000 };
const SECONDS_FOR_SORTING = 3; // after that, the next sheet is taken from the earlier order
const PHOTOS_FOR_FIRST_GROUPS = 200; // with no class to go by, fewer make poor groups
const MOST_PHOTOS_AN_ANSWER = 1000;
const MOST_SHEETS_REMEMBERED = 100;
const NEWS_OF_MARK = {
  discarded: (some) => `Discarded ${some}. No file is deleted.`,
  none_of_these: (some) => `Saved ${some} as of no known class.`,
  later: (some) => `Left ${some} for later.`,
  checked: (some) => `Kept the label of ${some}.`,
  null: (some) => `Put back ${some}.`,
};

let state = null; // what /inbox last gave
let open = null; // the sheet on show
let requests = 0;
let newestShown = 0;
const passedOver = new Set(); // ids of photos, so that "Later" goes round the later sheets too
const sheet = new ContactSheet(byId("inbox-sheet"), name);
const ids = (some) => some.map(({ id }) => id);

export function start() {
  draw();
  if (model.status.inbox === null) return;
  actions.afterUndoOrRedo.push(reopen);
  poll();
}

export const show = () => sheet.focus();

/** The first sheet that may hold photos of this class. */
export function sheetOf(label) {
  const sheets = state?.sheets ?? [];
  const found = sheets.find((each) => each.label === label) ?? sheets.find((each) => each.suggestions[0] === label);
  return found && (() => choose(found));
}

async function poll() {
  if (!document.hidden && !actions.isBusy()) {
    try {
      await fetchState(state ? 0 : SECONDS_FOR_SORTING);
      const isTooEarly = !model.classes.length && (state.reading || state.sorting) && state.read < PHOTOS_FOR_FIRST_GROUPS;
      if (!open && !isTooEarly && !actions.isBusy()) openSheet(nextSheet());
      clearError("inbox");
    } catch (error) {
      if (error.status > 401) showError(error, "inbox"); // the banner and the token's form tell of the rest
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
  let next = null; // a poll goes on from there, should a request fail
  try {
    await Promise.all([fetchState(SECONDS_FOR_SORTING), refresh()]);
    next = nextSheet();
  } finally {
    openSheet(next);
  }
}

function nextSheet() {
  const sheets = [...state.sheets, ...(canLearn() ? suspectSheets(state) : [])];
  const isPassed = (each) => each.later && 2 * ids(each.photos).filter((id) => passedOver.has(id)).length > each.photos.length;
  if (sheets.every(isPassed)) passedOver.clear();
  return sheets.find((each) => !isPassed(each)) ?? null;
}

/** A sheet that is clicked during a lesson opens after it, less the photos that have gone since. */
async function choose(chosen) {
  try {
    await actions.untilIdle();
    const listed = new Set([...state.sheets, ...state.suspects].flatMap((each) => ids(each.photos)));
    const { photos: left } = isSetAside(chosen)
      ? await service.get(`inbox/marked/${chosen.kind}`)
      : { photos: chosen.photos.filter(({ id }) => listed.has(id)) };
    if (!actions.isBusy() && left.length) openSheet({ ...chosen, photos: left });
  } catch (error) {
    showError(error);
  }
}

function openSheet(chosen, { unticked = [], name = chosen?.label } = {}) {
  open = chosen;
  sheet.grid.remove(sheet.grid.photos);
  draw();
  if (!chosen) return;
  const shown = (photo) => ({
    ...photo,
    ...picturesInInbox(photo.id),
    caption: photo.confidence === null ? "" : percent(photo.confidence),
    warning: photo.sure === false ? "Not sure" : "",
  });
  const startsTicked = ({ id }) => !isSetAside(chosen) && !unticked.includes(id);
  sheet.setQuestion({ ...questionOf(chosen), buttons: buttonsOf(chosen) });
  sheet.grid.add(chosen.photos.map(shown), startsTicked);
  sheet.field.reset(name, chosen.suggestions);
  sheet.focus();
}

function buttonsOf(chosen) {
  const marking = (value, text, title, more) => ({ text, title, run: (some) => mark(value, some), ...more });
  const later = marking("later", "Later", "Move the ticked photos to the end (Page Down)", { key: "PageDown", isHarmless: true });
  if (!canLearn()) return [later];
  if (isSetAside(chosen)) return [marking(null, "Put back", "Sort the ticked photos into sheets again", { isHarmless: true })];
  if (chosen.kind === "suspect") return [];
  const { label } = chosen;
  const ruleOut = (some) => name({ label, ticked: [], unticked: some });
  return [
    later,
    label !== null && { text: "Not this", title: `The ticked photos are not ${quoted(label)}`, run: ruleOut },
    canLearnUnknown() && marking("none_of_these", "None of these", "The ticked photos are of no class: reject their like"),
    marking("discarded", "Discard", "The ticked photos are junk. No file is deleted (Ctrl+Delete)", { key: "Delete" }),
  ];
}

function name({ label, ticked, unticked }) {
  const isSuspect = open.kind === "suspect";
  if (isSuspect && label === open.label) return mark("checked", ticked);
  const instead_of = isSuspect ? open.label : isSetAside(open) ? open.kind : null;
  const covered = instead_of ? ticked : [...ticked, ...unticked];
  answer(covered, async (isThere, action) => {
    const body = { label, instead_of, photos: ids(ticked.filter(isThere)), unticked: instead_of ? [] : ids(unticked) };
    if (ticked.length && !body.photos.length) throw new Error("The ticked photos have left the inbox, or have changed.");
    tellOf([await service.post("inbox/label", body, action)]);
  });
}

function mark(value, chosen) {
  answer(chosen, async (isThere, action) => {
    const there = ids(chosen.filter(isThere));
    for (let start = 0; start < there.length; start += MOST_PHOTOS_AN_ANSWER) {
      await service.post("inbox/mark", { mark: value, photos: there.slice(start, start + MOST_PHOTOS_AN_ANSWER) }, action);
    }
    if (value === "later") there.forEach((id) => passedOver.add(id));
    toast(NEWS_OF_MARK[value](photos(there.length)));
  });
}

/** `send(isThere, action)` gives the answer about the `covered` photos, which then leave the sheet. */
function answer(covered, send) {
  const isWhole = covered.length === sheet.grid.photos.length;
  const asItWas = { sheet: open, unticked: ids(sheet.grid.unticked), name: isWhole ? sheet.field.name : open.label };
  actions.perform(async (action) => {
    if (!isSetAside(open)) rememberSheet(action, asItWas);
    try {
      await sendDespiteChanges(() => send((photo) => sheet.grid.photos.includes(photo), action));
      takeOff(ids(covered));
      if (!sheet.grid.ticked.length && !isSetAside(open)) sheet.grid.tickAll(true);
      sheet.field.reset(open.label, open.suggestions); // the name for those must not stay for the others
    } finally {
      if (sheet.grid.photos.length) await fetchState(0).catch(() => {});
      else await openNext();
    }
  });
}

/** Photos that are gone, or that another tab has answered, leave the sheet. The rest keep their ticks. */
async function sendDespiteChanges(send) {
  try {
    await send();
  } catch (error) {
    const { gone = [], answered = [] } = error;
    takeOff([...gone, ...answered]);
    if (gone.length) return sendDespiteChanges(send);
    if (!answered.length) throw error;
    throw new Error(`Another tab has already answered ${photos(answered.length)} of this sheet. That answer stays, and yours was not saved.`);
  }
}

function takeOff(gone) {
  open = { ...open, photos: open.photos.filter(({ id }) => !gone.includes(id)) };
  sheet.grid.remove(sheet.grid.photos.filter(({ id }) => gone.includes(id)));
}

function rememberSheet(action, asItWas) {
  remember("sheets", [...recall("sheets", []), { action, ...asItWas }].slice(-MOST_SHEETS_REMEMBERED));
}

async function reopen({ id, wasUndone }) {
  const earlier = recall("sheets", []).find(({ action }) => action === id);
  if (!earlier || !wasUndone) return openNext();
  for (const photo of earlier.sheet.photos) passedOver.delete(photo.id);
  location.hash = "inbox";
  openSheet(earlier.sheet, earlier);
  await fetchState(SECONDS_FOR_SORTING);
}

function draw() {
  byId("inbox-sheet").hidden = !open;
  byId("inbox-empty").hidden = Boolean(open);
  if (!open) byId("inbox-empty").replaceChildren(whyEmpty(state));
  byId("inbox-view").classList.toggle("bare", !state?.found);
  if (!state) return;
  drawProgress(state, sheetOf);
  drawList(state, open, choose);
}
