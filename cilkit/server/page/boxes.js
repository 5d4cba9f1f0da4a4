// Boxes over a picture. An object is {label, confidence, box}, and its box is left, top, right and
// bottom, in the pixels of a photo whose size is {width, height}.

import { element, number, percent } from "./dom.js";

/** Gives the layer the photo's shape, so that it covers a picture that fills its stage. */
export const fitLayer = (layer, { width, height }) => layer.style.setProperty("--ratio", width / height);

/** Draws an object into `made`, which may have shown it before. */
export function drawBox(made, { label, confidence, box }, { width, height }) {
  const [left, top, right, bottom] = box;
  const share = (part, whole) => `${(100 * part) / whole}%`;
  Object.assign(made.style, {
    left: share(left, width),
    top: share(top, height),
    width: share(right - left, width),
    height: share(bottom - top, height),
  });
  // A small box takes the pointer before a large one, or it could not be reached.
  made.style.setProperty("--order", Math.round(1000 * (1 - Math.sqrt(((right - left) * (bottom - top)) / (width * height)))));
  made.style.setProperty("--hue", hueOf(label));
  made.classList.toggle("unnamed", !label);
  const tag = made.querySelector(".tag") ?? made.appendChild(element("span.tag"));
  tag.textContent = (label || "Name it") + (confidence ? ` ${percent(confidence)}` : "");
  return made;
}

/** Such as "3 king, 1 ace". */
export function countsOf(objects) {
  const byLabel = [...Map.groupBy(objects, ({ label }) => label || "unnamed")];
  byLabel.sort(([, some], [, others]) => others.length - some.length);
  return byLabel.map(([label, some]) => `${number(some.length)} ${label}`).join(", ") || "No object";
}

const hueOf = (label) => [...label].reduce((hue, letter) => (hue * 31 + 47 * letter.codePointAt(0)) % 360, 0);
