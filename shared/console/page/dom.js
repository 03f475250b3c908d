// Builds the page from nodes. No string is ever read as markup, so a message's text stays text.

import { words } from "./words.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | ((event: Event) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is the listener for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value !== false) {
      element.setAttribute(name, String(value));
    }
  }
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: keyof SVGElementTagNameMap, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(title: Child, aside: Child, ...children: Child[]) => HTMLElement} */
export const card = (title, aside, ...children) =>
  html("section", { class: "card" }, html("header", {}, html("h2", {}, title), aside), ...children);

/** @type {(tone: string, text: string) => HTMLElement} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @type {(text: string) => HTMLElement} */
export const muted = (text) => html("span", { class: "muted" }, text);

/** @type {(text: string) => HTMLElement} */
export const empty = (text) => html("p", { class: "empty" }, text);

/** @type {(text: string | null) => Child} */
export const command = (text) => text && html("code", { class: "command" }, text);

/** @type {(text: string, click: () => void) => HTMLElement} */
export const button = (text, click) => html("button", { type: "button", click }, text);

/** @type {(page: string, query: Record<string, string> | URLSearchParams) => string} */
export const address = (page, query) => `#${page}?${new URLSearchParams(query).toString()}`;

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[title: string, cell: (row: Row) => Child, style?: string][]} columns
 */
export function table(rows, columns) {
  const head = columns.map(([title, , style]) => html("th", { class: style ?? "" }, title));
  const body = rows.map((row) =>
    html("tr", {}, ...columns.map(([, cell, style]) => html("td", { class: style ?? "" }, cell(row)))),
  );
  const whole = html("table", {}, html("thead", {}, html("tr", {}, ...head)), html("tbody", {}, ...body));
  return html("div", { class: "scroll" }, whole);
}

/**
 * A form that puts its fields in the page's address, so that a search can be linked to.
 * @param {string} page
 * @param {URLSearchParams} query
 * @param {[name: string, label: string][]} fields
 * @param {string} action
 */
export function searchForm(page, query, fields, action) {
  const inputs = fields.map(([name]) => html("input", { name, value: query.get(name) ?? "", spellcheck: "false" }));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const given = inputs.map((input) => [input.name, input.value.trim()]).filter(([, value]) => value);
    history.pushState(null, "", address(page, new URLSearchParams(given)));
    dispatchEvent(new Event("hashchange"));
  };
  const labels = fields.map(([name, label], slot) => html("label", { class: name }, label, inputs[slot]));
  return html("form", { class: "search", submit }, ...labels, html("button", { class: "primary" }, action));
}

/**
 * Resolves to what was typed, to "" if there is no field, or to null if it was dismissed.
 * @param {string} title
 * @param {string} text
 * @param {Attributes} [field]
 * @returns {Promise<string | null>}
 */
export function ask(title, text, field) {
  const input = field && html("input", { required: true, "aria-label": title, ...field });
  const dismiss = button(words().dismiss, () => {
    dialog.close();
  });
  const buttons = html("footer", {}, dismiss, html("button", { class: "primary", value: "yes" }, words().confirm));
  const dialog = html(
    "dialog",
    {},
    html("form", { method: "dialog" }, html("h2", {}, title), html("p", {}, text), input, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? (input?.value.trim() ?? "") : null);
    });
  });
}

/** @type {(tone: string, text: string) => void} */
export function toast(tone, text) {
  document.querySelector(".toast")?.remove();
  const note = html("div", { class: `toast ${tone}`, role: "status" }, text);
  document.body.append(note);
  setTimeout(() => {
    note.remove();
  }, 8000);
}
