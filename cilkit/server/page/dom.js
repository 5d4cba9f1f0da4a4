// Building the page. A string always becomes a text node, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

/** `element("p.soft", {title: "…"}, "text", child)`. Children that are false or null are left out. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

export const number = (count) => count.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const photos = (count) => `${number(count)} ${count === 1 ? "photo" : "photos"}`;

/** What a view shows in place of its content: a heading, and what to do about it. */
export function emptyState(heading, advice, { busy = false } = {}) {
  return element(
    "div.empty",
    {},
    busy && element("div.spinner"),
    element("h1", {}, heading),
    element("p", {}, advice),
  );
}

export function table(header, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element(
    "table.card",
    {},
    element("thead", {}, row("th", header)),
    element("tbody", {}, ...rows.map((cells) => row("td", cells))),
  );
}

const TOAST_MILLISECONDS = 5000;
let toastTimer;

/** Good news goes away by itself. An error stays until it is closed or replaced. */
export function toast(message, { isError = false } = {}) {
  const box = byId("toast");
  const hide = () => (box.hidden = true);
  box.replaceChildren(
    element("span", {}, message),
    element("button", { type: "button", ariaLabel: "Close", onclick: hide }, "×"),
  );
  box.className = isError ? "bad" : "";
  box.hidden = false;
  clearTimeout(toastTimer);
  if (!isError) toastTimer = setTimeout(hide, TOAST_MILLISECONDS);
}

export const showError = (error) => toast(error.message, { isError: true });
