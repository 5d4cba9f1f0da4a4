// A grid of photos, one name for those that are ticked, and buttons for other answers.
// sheet-keys.js has its keys.

import * as actions from "./actions.js";
import { button, element, fill, isDialogOpen, photos, quoted } from "./dom.js";
import { showEnlarged } from "./enlarged.js";
import { Grid } from "./grid.js";
import { canLearn, model } from "./model.js";
import { hasKeyboard, NameField } from "./name-field.js";
import { listenToKeys } from "./sheet-keys.js";

export class ContactSheet {
  #onName;
  #buttons = [];
  #heading = element("h1");
  #advice = element("p.soft");
  #tools = element("div.tools");
  #tickAll = button("", () => this.toggleAll());
  #submit = button("", () => this.name(), "button.primary.submit");
  #readOnly = element("footer.answer.soft");
  field = new NameField(() => this.#update());
  grid = new Grid({
    change: () => this.#update(),
    click: () => this.toggle(),
    enlarge: () => this.enlarge(),
  });
  #bar = element("footer.answer", {}, this.field.element, this.#submit);

  /** `onName` gets `{label, ticked, unticked}`. */
  constructor(root, onName) {
    this.root = root;
    this.#onName = onName;
    const header = element("header", {}, element("div.question", {}, this.#heading, this.#advice), this.#tools);
    root.append(header, this.grid.element, this.#bar, this.#readOnly);
    actions.events.addEventListener("busy", () => this.#update());
    listenToKeys(this);
  }

  /**
   * A button is `{text, title, run(photos)}`, for the ticked photos. `key` gives it a shortcut. It
   * waits until all have been in view, unless it `isHarmless`.
   */
  setQuestion({ heading, advice, buttons }) {
    this.#heading.textContent = heading;
    this.#advice.textContent = advice;
    this.#buttons = buttons.filter(Boolean);
    const shown = (each) => Object.assign(button(each.text, () => this.press(each)), { title: each.title });
    fill(this.#tools, canLearn() && this.#tickAll, ...this.#buttons.map(shown));
    this.#bar.hidden = !canLearn();
    this.#readOnly.hidden = canLearn();
    this.#readOnly.textContent = model.status.model_can_learn
      ? "This service only predicts. To teach it, start it again with --out."
      : "This model cannot learn live. Correct the folders of predict --sort-into, and run cilkit learn.";
    this.grid.element.classList.toggle("no-ticks", !canLearn());
    this.#update();
  }

  focus() {
    if (!this.root.checkVisibility() || isDialogOpen()) return;
    if (canLearn() && hasKeyboard()) this.field.rest();
    else this.grid.element.focus({ preventScroll: true });
  }

  toggle() {
    if (canLearn() && !actions.isBusy()) this.grid.toggle();
    this.focus();
  }

  toggleAll() {
    if (canLearn() && !actions.isBusy()) this.grid.tickAll(this.grid.unticked.length > 0);
    this.focus();
  }

  enlarge() {
    const canAnswer = !actions.isBusy();
    showEnlarged(this.grid.outlined, canAnswer ? this.#buttons : []);
  }

  /** With `isForOne`, for the outlined photo alone, if that is ticked. */
  name({ isForOne = false } = {}) {
    const ticked = canLearn() ? this.#chosen(isForOne) : [];
    if (!ticked.length) return;
    const label = this.field.name;
    if (!label) return this.field.input.focus();
    this.focus();
    this.#onName({ label, ticked, unticked: isForOne ? [] : this.grid.unticked });
  }

  press({ run, isHarmless }, { isForOne = false } = {}) {
    const ticked = this.#chosen(isForOne, isHarmless);
    this.focus();
    if (ticked.length) run(ticked);
  }

  buttonFor(key) {
    return this.#buttons.find((each) => each.key === key);
  }

  /** The photos that an answer covers. If some have not been in view, it shows those instead. */
  #chosen(isForOne, isHarmless = false) {
    if (actions.isBusy()) return [];
    if (isForOne) return this.grid.ticked.filter((photo) => photo === this.grid.outlined);
    const [firstUnseen] = isHarmless ? [] : this.grid.unseen();
    firstUnseen?.scrollIntoView({ block: "start" });
    return firstUnseen ? [] : this.grid.ticked;
  }

  #update() {
    const ticked = this.grid.ticked.length;
    this.#tickAll.textContent = this.grid.unticked.length ? "Tick all" : "Untick all";
    this.#submit.textContent = this.#submitText(ticked, this.grid.unseen().length);
    for (const each of [this.#submit, ...this.#tools.children]) {
      each.disabled = actions.isBusy() || (!ticked && each !== this.#tickAll);
    }
    this.root.ariaBusy = String(actions.isBusy());
  }

  #submitText(ticked, unseen) {
    const { name, isNew } = this.field;
    if (actions.isBusy()) return "Learning…";
    if (!ticked) return "Tick a photo";
    if (unseen) return `Show the other ${photos(unseen)}`;
    if (!name) return `Name ${photos(ticked)}`;
    return `Teach ${photos(ticked)} as ${isNew ? "the new class " : ""}${quoted(name)}`;
  }
}
