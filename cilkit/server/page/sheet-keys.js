// The keys of a contact sheet. index.html lists them for the user.

import { shortcutKey } from "./actions.js";
import { isDialogOpen } from "./dom.js";

const INPUT_METHOD = 229; // Safari gives the Enter that ends a composition only this code
const STARTS_A_NAME = ["Backspace", "Dead", "Process"];

export function listenToKeys(sheet) {
  const isActive = () => sheet.root.checkVisibility() && sheet.grid.outlined && !isDialogOpen();
  document.addEventListener("keydown", (event) => {
    if (!isActive()) return;
    const action = !event.isComposing && event.keyCode !== INPUT_METHOD && actionFor(sheet, event);
    if (!action) return sendToTheName(sheet, event);
    event.preventDefault();
    action();
  });
  document.addEventListener("paste", (event) => {
    const { files } = event.clipboardData;
    if (!isActive() || files.length || event.target === sheet.field.input) return;
    event.preventDefault();
    sheet.field.rest();
    sheet.field.input.value = event.clipboardData.getData("text").trim();
    sheet.field.input.dispatchEvent(new Event("input"));
  });
}

function actionFor(sheet, event) {
  const { key, target, shiftKey: isForOne } = event;
  // A key that is held down would answer sheet after sheet, unseen.
  const once = (action) => () => event.repeat || action();
  const pressing = (button) => button && once(() => sheet.press(button, { isForOne }));

  if (target.closest("button, a, summary") && (key === "Enter" || key === " ")) return null;
  if (key === "Enter") return once(() => sheet.name({ isForOne }));
  if (key === "PageDown") return pressing(sheet.buttonFor(key));
  if (target === sheet.field.input && !sheet.field.isResting) return key === "Escape" && (() => sheet.focus());
  if (event.altKey) return null; // with Ctrl, that is AltGr on Windows
  if (event.ctrlKey || event.metaKey) {
    if (key === "Delete" || (key === "Backspace" && event.metaKey)) return pressing(sheet.buttonFor("Delete"));
    return shortcutKey(event) === "a" && (() => sheet.toggleAll());
  }
  if (key === " ") return once(() => (event.shiftKey ? sheet.enlarge() : sheet.toggle()));
  const { columns } = sheet.grid;
  const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  return by && (() => sheet.grid.move(by));
}

/** After a click elsewhere, the field takes the focus back in time to get the key itself. */
function sendToTheName(sheet, event) {
  if (startsAName(event) && event.target !== sheet.field.input) sheet.field.rest();
}

export function startsAName({ key, ctrlKey, metaKey, altKey }) {
  const isShortcut = metaKey || (ctrlKey && !altKey);
  return !isShortcut && ((key !== " " && [...key].length === 1) || STARTS_A_NAME.includes(key));
}
