// A question that must be answered before anything else.

import { byId, element, fill } from "./dom.js";

/** Whether the person agreed. `field` is an input to fill in. Enter never agrees to a danger. */
export function ask({ heading, lines, yes, isDangerous = false, field = null }) {
  const dialog = byId("confirm");
  const no = element("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const agree = element(isDangerous ? "button.danger" : "button.primary", { value: "yes" }, yes);
  fill(
    dialog.querySelector("form"),
    element("h1", {}, heading),
    ...lines.filter(Boolean).map((line) => element("p", {}, line)),
    field,
    element("div.row.end", {}, no, agree),
  );
  dialog.returnValue = "";
  dialog.showModal();
  (field ?? (isDangerous ? no : agree)).focus();
  field?.select?.();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
