// Photos with a tick each, of which one is outlined.
//
// A photo is {name, caption, warning, picture(size), heatMap()}. The last two give a promise of a Blob.

import { element, fill } from "./dom.js";
import { draw } from "./pictures.js";

export class Grid {
  element = element("div.grid", { tabIndex: -1, role: "listbox", ariaMultiSelectable: "true", ariaLabel: "Photos" });
  #tiles = [];
  #cursor = 0;
  #handlers;
  #whenNear = new IntersectionObserver((entries) => this.#drawPictures(entries), {
    root: this.element,
    rootMargin: "100%",
  });

  /** `handlers` has `change()`, `click()` and `enlarge()`. A click outlines its photo first. */
  constructor(handlers) {
    this.#handlers = handlers;
    this.element.addEventListener("scroll", handlers.change);
    new ResizeObserver(handlers.change).observe(this.element);
  }

  get photos() {
    return this.#tiles.map((tile) => tile.photo);
  }

  get ticked() {
    return this.#tiles.filter((tile) => tile.isTicked).map((tile) => tile.photo);
  }

  get unticked() {
    return this.#tiles.filter((tile) => !tile.isTicked).map((tile) => tile.photo);
  }

  get outlined() {
    return this.#tiles[this.#cursor]?.photo;
  }

  get columns() {
    return getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
  }

  /** They come first, and in view. The others keep their ticks. */
  add(photos, isTicked = () => true) {
    const tiles = photos.map((photo) => this.#tile(photo, isTicked(photo)));
    this.#tiles = [...tiles, ...this.#tiles];
    this.element.prepend(...tiles.map((tile) => tile.element));
    this.element.scrollTop = this.#cursor = 0;
    this.#draw();
  }

  remove(photos) {
    const gone = new Set(photos);
    const outlined = this.outlined;
    for (const { element } of this.#tiles.filter((tile) => gone.has(tile.photo))) {
      this.#whenNear.unobserve(element);
      element.remove();
    }
    this.#tiles = this.#tiles.filter((tile) => !gone.has(tile.photo));
    this.#outline(gone.has(outlined) ? this.#cursor : this.photos.indexOf(outlined));
  }

  drawCaption(photo) {
    const tile = this.#tiles.find((each) => each.photo === photo);
    if (tile) fillCaption(tile.element.querySelector("figcaption"), photo);
  }

  toggle() {
    const tile = this.#tiles[this.#cursor];
    tile.isTicked = !tile.isTicked;
    this.#draw();
  }

  tickAll(isTicked) {
    for (const tile of this.#tiles) tile.isTicked = isTicked;
    this.#draw();
  }

  move(by) {
    this.#outline(this.#cursor + by);
    this.#tiles[this.#cursor].element.scrollIntoView({ block: "nearest" });
  }

  /** The elements of the ticked photos that have never been in view. No answer may cover those. */
  unseen() {
    const { bottom } = this.element.getBoundingClientRect();
    for (const tile of this.#tiles.filter((each) => !each.wasSeen)) {
      const { top, height } = tile.element.getBoundingClientRect();
      tile.wasSeen = top + Math.min(height, this.element.clientHeight) / 2 < bottom;
    }
    return this.#tiles.filter((tile) => tile.isTicked && !tile.wasSeen).map((tile) => tile.element);
  }

  #tile(photo, isTicked) {
    const enlarge = element("button.enlarge", { type: "button", tabIndex: -1, title: "Enlarge" }, "⤢");
    const caption = element("figcaption");
    const image = element("img", { alt: "", draggable: false });
    const made = element("figure.tile", { role: "option", title: photo.name }, image, enlarge, caption);
    const tile = { photo, element: made, image, isTicked, wasSeen: false };
    fillCaption(caption, photo);
    made.onclick = (event) => {
      this.#outline(this.#tiles.indexOf(tile));
      if (event.target === enlarge) this.#handlers.enlarge();
      else this.#handlers.click();
    };
    this.#whenNear.observe(made);
    return tile;
  }

  #drawPictures(entries) {
    const near = new Set(entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target));
    for (const { element, image, photo } of this.#tiles.filter((tile) => near.has(tile.element))) {
      this.#whenNear.unobserve(element);
      draw(image, () => photo.picture("small"));
    }
  }

  #outline(position) {
    this.#cursor = Math.max(0, Math.min(position, this.#tiles.length - 1));
    this.#draw();
  }

  #draw() {
    this.#tiles.forEach((tile, position) => {
      tile.element.ariaSelected = String(tile.isTicked);
      tile.element.classList.toggle("cursor", position === this.#cursor);
    });
    this.#handlers.change();
  }
}

function fillCaption(caption, { name, caption: answer, warning }) {
  const badge = warning && element("span.badge.warning", {}, warning);
  fill(caption, element("span.file", {}, name), element("b", {}, answer), badge);
}
