// Builds elements. A string always becomes a text node: nothing here parses markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

const SVG = new Set(["svg", "path", "rect"]);

/**
 * @param {string} spec a tag and its classes, as "p.note"
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 */
export function h(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const name of classes) if (name) element.classList.add(name);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {(Child | Child[])[]} children */
function nodes(children) {
  return children.flat().flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * Makes parent hold children, changing only what differs, so that focus and
 * selected text outlive a refresh. Listeners belong on parent.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(next);
    } else if (old instanceof Element && next instanceof Element && old.nodeName === next.nodeName && old.id === next.id) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, [...next.childNodes]);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} id */
export const byId = (id) => find(`#${id}`, HTMLElement);

/**
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export const values = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));

/**
 * Sets a list's options, and keeps the choice if it is still among them.
 * @param {HTMLSelectElement} select
 * @param {string[][]} options each a value, and a label if that differs
 * @param {string} [first] the choice to begin with
 */
export function offer(select, options, first = "") {
  const chosen = select.value || first;
  patch(select, options.map(([value, label]) => h("option", { value }, label ?? value)));
  const at = Math.max(options.findIndex(([value]) => value === chosen), 0);
  if (select.selectedIndex !== at) select.selectedIndex = at;
}

/**
 * @param {string} title
 * @param {Child[]} help
 */
export const empty = (title, ...help) => h("div.empty", {}, h("strong", {}, title), h("p", {}, help));

/**
 * A bar of parts laid end to end.
 * @param {[share: number, color: string][]} parts
 */
export function bar(...parts) {
  let x = 0;
  const rects = parts.map(([share, color]) => {
    const width = Math.min(100 - x, share > 0 ? Math.max(share * 100, 1.5) : 0);
    x += width;
    return h(`rect.${color}`, { x: `${x - width}%`, width: `${width}%`, height: "100%" });
  });
  return h("svg.bar", { "aria-hidden": "true" }, rects);
}

/**
 * A table whose rows fold into labelled cards on a phone.
 * @param {string[]} columns
 * @param {{id?: string, cells: (Child | Child[])[]}[]} rows
 */
export function table(columns, rows) {
  const body = rows.map(({ id, cells }) =>
    h("tr", { id }, cells.map((cell, i) => (i ? h("td", { "data-label": columns[i] }, cell) : h("th", { scope: "row" }, cell)))),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))), h("tbody", {}, body));
}
