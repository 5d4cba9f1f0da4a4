// One photo, large, with its heat map and the sheet's buttons for it alone.

import { button, byId, element, fill } from "./dom.js";
import { model } from "./model.js";
import { draw } from "./pictures.js";

const ABOUT_HEAT = "The answer came from the bright parts. If those are background, teach more varied photos.";

export function showEnlarged(photo, buttons) {
  const dialog = byId("enlarged");
  const frame = element("div.frame", { onclick: () => dialog.close() });
  const note = element("p.soft");
  const why = button("Why this answer?", () => show(why.ariaPressed !== "true"));

  async function show(isHeat) {
    const image = element("img", { alt: "" });
    const heatMap = () =>
      photo.heatMap().catch((error) => {
        if (image.isConnected) note.textContent = error.message;
        return photo.picture("large");
      });
    frame.replaceChildren(image);
    why.ariaPressed = String(isHeat);
    note.textContent = isHeat ? ABOUT_HEAT : "";
    await draw(image, isHeat ? heatMap : () => photo.picture("large"));
  }

  const forThisOne = ({ text, run }) =>
    button(text, () => {
      dialog.close();
      run([photo]);
    });
  const close = button("Close", () => dialog.close(), "button.primary");
  fill(
    dialog,
    frame,
    element("p", {}, photo.name, " ", element("b", {}, photo.caption)),
    note,
    element("div.row", {}, model.status.can_explain && why, ...buttons.map(forThisOne), close),
  );
  show(false);
  dialog.showModal();
  close.focus();
}
