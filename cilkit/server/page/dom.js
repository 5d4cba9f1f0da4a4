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

export const button = (text, onclick, selector = "button") => element(selector, { type: "button", onclick }, text);

/** As `replaceChildren`, without those that are false or null. */
export const fill = (parent, ...children) => parent.replaceChildren(...children.filter(Boolean));

export const isDialogOpen = () => document.querySelector("dialog[open]") !== null;

export const number = (count) => count.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const photos = (count) => `${number(count)} ${count === 1 ? "photo" : "photos"}`;
export const quoted = (name) => `“${name}”`;

/** Such as “a”, “b” and 3 more. */
export function listing(names, most) {
  const rest = names.length - most;
  return names.slice(0, most).map(quoted).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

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
