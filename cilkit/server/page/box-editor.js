// The boxes of one photo, to add, move, resize, rename and delete, by pointer or by keys.
//
// A draft is {size, objects, earlier, later}. An edit makes a new list of objects, and the last two
// hold the lists for undo and redo.

import { drawBox, fitLayer } from "./boxes.js";
import { element } from "./dom.js";

const CORNERS = { "top-left": [0, 1], "top-right": [2, 1], "bottom-left": [0, 3], "bottom-right": [2, 3] };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LEAST_DRAG = 4; // pixels of the screen; less is a click
const LEAST_SIDE = 2; // pixels of the photo
const ARROW_STEP = 1 / 200; // of the photo's longer side
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

export const draftOf = ({ size: [width, height], objects }) => ({ size: { width, height }, objects, earlier: [], later: [] });

export class BoxEditor {
  element = element("div.boxes.editable");
  #draft = null;
  #position = -1; // of the selected object
  #lastEdit = null; // edits of one kind that follow each other are undone together
  #lastLabel = "";
  #handlers;

  /** `handlers` has `change()`, `select()`, and `added()` for a box that a person has just made. */
  constructor(handlers) {
    this.#handlers = handlers;
    this.element.onpointerdown = (event) => event.button === 0 && event.isPrimary && this.#startDrag(event);
    this.element.onkeydown = (event) => this.#onKey(event);
  }

  get selected() {
    return this.#draft?.objects[this.#position];
  }

  show(draft) {
    this.#draft = draft;
    if (draft) fitLayer(this.element, draft.size);
    this.select(-1);
  }

  select(position) {
    this.#position = position;
    this.#lastEdit = null;
    if (this.selected?.label) this.#lastLabel = this.selected.label;
    this.#draw();
    this.#handlers.select();
  }

  focus() {
    this.element.children[this.#position]?.focus({ preventScroll: true });
  }

  addInTheMiddle() {
    const { width, height } = this.#draft.size;
    this.#add([0.4 * width, 0.4 * height, 0.6 * width, 0.6 * height]);
    this.#handlers.added();
  }

  rename(label) {
    this.#lastLabel = label;
    if (label !== this.selected.label) this.#editSelected({ label }, "name");
  }

  remove() {
    this.#edit(this.#draft.objects.toSpliced(this.#position, 1));
    this.select(-1);
  }

  undo() {
    this.#step(this.#draft.earlier, this.#draft.later);
  }

  redo() {
    this.#step(this.#draft.later, this.#draft.earlier);
  }

  #step(from, to) {
    to.push(this.#draft.objects);
    this.#draft.objects = from.pop();
    this.select(-1);
  }

  #add(box) {
    this.#edit([...this.#draft.objects, { label: this.#lastLabel, box }]);
    this.select(this.#draft.objects.length - 1);
  }

  /** It is then the person's word, so it has no confidence. */
  #editSelected(changes, kind) {
    const { label, box } = { ...this.selected, ...changes };
    this.#edit(this.#draft.objects.with(this.#position, { label, box }), kind);
  }

  #edit(objects, kind = null) {
    if (kind === null || kind !== this.#lastEdit) this.#draft.earlier.push(this.#draft.objects);
    this.#lastEdit = kind;
    Object.assign(this.#draft, { objects, later: [] });
    this.#draw();
  }

  /** On a corner it resizes, and on a box it moves. Elsewhere, or with Shift, it draws a new one. */
  #startDrag(down) {
    const layer = this.element;
    const position = down.shiftKey ? -1 : [...layer.children].indexOf(down.target.closest(".box"));
    const start = this.#pointAt(down);
    this.select(position);
    const from = this.selected?.box ?? [...start, ...start];
    const edges = position < 0 ? CORNERS["bottom-right"] : CORNERS[down.target.dataset.corner];
    let hasMoved = false;

    layer.setPointerCapture(down.pointerId);
    layer.onpointermove = (event) => {
      if (!event.isPrimary || (!hasMoved && Math.hypot(event.x - down.x, event.y - down.y) < LEAST_DRAG)) return;
      hasMoved = true;
      const by = this.#pointAt(event).map((value, axis) => value - start[axis]);
      const box = edges ? this.#resized(from, edges, by) : this.#moved(from, by);
      if (this.selected) return this.#editSelected({ box }, "drag");
      this.#add(box);
      this.#lastEdit = "drag";
    };
    layer.onlostpointercapture = () => {
      layer.onpointermove = null;
      if (hasMoved && position < 0) this.#handlers.added();
      else this.focus();
    };
  }

  #onKey(event) {
    if (!this.selected || event.ctrlKey || event.metaKey || event.altKey) return;
    const { width, height } = this.#draft.size;
    const by = ARROWS[event.key]?.map((sign) => sign * Math.ceil(ARROW_STEP * Math.max(width, height)));
    const { box } = this.selected;
    if (by) this.#editSelected({ box: event.shiftKey ? this.#resized(box, CORNERS["bottom-right"], by) : this.#moved(box, by) }, "keys");
    else if (event.key === "Delete" || event.key === "Backspace") this.remove();
    else return;
    event.preventDefault();
  }

  #pointAt({ x, y }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [((x - left) / width) * this.#draft.size.width, ((y - top) / height) * this.#draft.size.height];
  }

  #moved([left, top, right, bottom], [across, down]) {
    const { width, height } = this.#draft.size;
    const [x, y] = [clamp(across, -left, width - right), clamp(down, -top, height - bottom)];
    return [left + x, top + y, right + x, bottom + y];
  }

  /** `edges` says which two of the box's four numbers move. They may cross the other two. */
  #resized(box, edges, by) {
    const { width, height } = this.#draft.size;
    const [[left, right], [top, bottom]] = [width, height].map((length, axis) => {
      const ends = [box[edges[axis]] + by[axis], box[(edges[axis] + 2) % 4]];
      const low = clamp(Math.min(...ends), 0, length - LEAST_SIDE);
      return [low, clamp(Math.max(...ends), low + LEAST_SIDE, length)];
    });
    return [left, top, right, bottom];
  }

  /** The elements stay, so that none loses the focus. */
  #draw() {
    const { objects = [], size } = this.#draft ?? {};
    const shown = this.element.children;
    while (shown.length > objects.length) this.element.lastChild.remove();
    objects.forEach((object, position) => {
      const made = drawBox(shown[position] ?? this.element.appendChild(this.#newBox(position)), object, size);
      made.ariaPressed = String(position === this.#position);
    });
    this.#handlers.change();
  }

  #newBox(position) {
    const corners = Object.keys(CORNERS).map((name) => {
      const corner = element("span.corner");
      corner.dataset.corner = name;
      return corner;
    });
    const onfocus = () => position === this.#position || this.select(position);
    return element("div.box", { tabIndex: 0, role: "button", onfocus }, ...corners);
  }
}
