// The field for a class's name, with suggestions that narrow as one types.
//
// On a desk it keeps the focus, since dead keys, input methods and pasting work only in a field.
// Until one types it is "resting": its text is selected, and Space and the arrows are the sheet's.

import { element } from "./dom.js";
import { changes, model } from "./model.js";
import * as service from "./service.js";

const MOST_SUGGESTIONS = 4;
// A dash at either end counts, as in the grades "A" and "A-".
const plain = (name) => name.normalize("NFC").toLowerCase().trim().replace(/[\s_-]+/g, " ");

export class NameField {
  #likely = [];
  #offered = [];
  #known = null; // the class that the service says the typed name leads to
  #onChange;
  #chips = element("div.chips");
  wasEdited = false; // since the last `reset`
  input = element("input.name", {
    placeholder: "Type a name",
    ariaLabel: "The name of the class",
    autocomplete: "off",
    autocapitalize: "none",
    enterKeyHint: "done",
    spellcheck: false,
    maxLength: 200,
  });
  element = element("div.name-field", {}, this.input, this.#chips);

  constructor(onChange) {
    this.#onChange = onChange;
    for (const type of ["input", "compositionstart", "pointerdown"]) {
      this.input.addEventListener(type, () => this.input.classList.remove("resting"));
    }
    this.input.addEventListener("input", () => this.#onInput());
    this.input.addEventListener("keydown", (event) => this.#onArrow(event));
    changes.addEventListener("change", () => this.#lookUp());
  }

  /** A known class keeps its spelling, so that "Lime" does not start a rival to "lime". */
  get name() {
    const typed = this.input.value;
    if (model.classes.includes(typed)) return typed;
    return this.#known ?? model.classes.find((name) => plain(name) === plain(typed)) ?? typed.trim();
  }

  get isNew() {
    return !model.classes.includes(this.name);
  }

  get isResting() {
    return this.input.classList.contains("resting");
  }

  rest() {
    this.input.classList.add("resting");
    this.input.focus({ preventScroll: true });
    this.input.select();
  }

  reset(name, likely) {
    this.input.value = name ?? "";
    if (this.isResting && document.activeElement === this.input) this.input.select();
    this.wasEdited = false;
    this.#known = null;
    this.#likely = likely;
    this.#offer(likely);
  }

  #onInput() {
    this.wasEdited = true;
    this.#lookUp();
    this.#offer(this.#matches());
  }

  /** Only the service knows a class's former names. */
  async #lookUp() {
    const typed = this.input.value;
    this.#known = null;
    if (!typed.trim() || model.classes.includes(typed)) return this.#onChange();
    const known = await service.classFor(typed);
    if (!known || typed !== this.input.value) return this.#onChange();
    this.#known = known;
    this.#offer([...new Set([known, ...this.#matches()])]);
  }

  #onArrow(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || this.isResting || event.isComposing || !this.#offered.length) return;
    event.preventDefault();
    const position = this.#offered.indexOf(this.input.value);
    this.#take(this.#offered.at((position < 0 ? 0 : position + step) % this.#offered.length));
  }

  #matches() {
    const typed = plain(this.input.value);
    if (!typed) return this.#likely;
    const names = [...new Set([...this.#likely, ...model.classes])];
    const starting = names.filter((name) => plain(name).startsWith(typed));
    return [...new Set([...starting, ...names.filter((name) => plain(name).includes(typed))])];
  }

  #take(name) {
    this.input.value = name;
    this.wasEdited = true;
    this.#known = null;
    this.#offer(this.#offered);
  }

  #offer(names) {
    this.#offered = names.slice(0, MOST_SUGGESTIONS);
    const chip = (name) => {
      const onclick = () => {
        this.#take(name);
        if (hasKeyboard()) this.rest();
      };
      const ariaPressed = String(name === this.name);
      return element("button.chip", { type: "button", title: name, ariaPressed, onclick }, name);
    };
    this.#chips.replaceChildren(...this.#offered.map(chip));
    this.#onChange();
  }
}

/** On a phone, a field with the focus would cover the photos with a keyboard. */
export const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;
