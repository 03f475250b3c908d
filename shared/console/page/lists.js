// What every list has: an address that can be linked to, a form that filters it, and pages.

import { get } from "./api.js";
import { html, redraw } from "./dom.js";
import { count } from "./format.js";
import { muted } from "./widgets.js";
import { words } from "./words.js";

/** @import { Page } from "./api.js" */
/** @import { Child } from "./dom.js" */

const ROWS_PER_PAGE = 50;
const SUGGESTION_DELAY_MS = 200;

/** @type {(view: string, query?: Record<string, string> | URLSearchParams) => string} */
export const address = (view, query = {}) => `#${view}?${new URLSearchParams(query).toString()}`;

/** @type {(view: string, query: Record<string, string>, text: string) => HTMLElement} */
export const link = (view, query, text) => html("a", { href: address(view, query) }, text);

/**
 * The query for the console: the page, and of the address's filters only those that the view shows.
 * @type {(query: URLSearchParams, ...filters: string[]) => Record<string, string>}
 */
export function pageQuery(query, ...filters) {
  const given = filters.map((name) => /** @type {const} */ ([name, query.get(name) ?? ""]));
  // The address lists the start of each page up to this one, so that "Previous" knows where to go.
  const page = /** @type {const} */ (["from", query.getAll("from").at(-1) ?? ""]);
  return { ...Object.fromEntries([...given, page].filter(([, value]) => value)), limit: String(ROWS_PER_PAGE) };
}

/** @type {(view: string, query: URLSearchParams, page: Page<unknown>) => Child} */
export function pager(view, query, { next }) {
  const say = words().pager;
  const starts = query.getAll("from");
  /** @type {(text: string, starts: string[]) => HTMLElement} */
  const to = (text, starts) => {
    const filters = [...query].filter(([name]) => name !== "from");
    const target = new URLSearchParams([...filters, ...starts.map((start) => ["from", start])]);
    return html("a", { href: address(view, target), "data-key": text }, text);
  };
  return (
    (starts.length > 0 || next !== null) &&
    html(
      "div",
      { class: "pager" },
      starts.length > 1 && to(say.first, []),
      starts.length > 0 && to(say.previous, starts.slice(0, -1)),
      muted(say.page(count(starts.length + 1))),
      next !== null && to(say.next, [...starts, next]),
    )
  );
}

/** @type {(page: Page<unknown>) => Child} */
export const total = (page) => page.total !== undefined && muted(words().pager.total(count(page.total)));

/**
 * What a list says in place of its rows. A later page that has run empty says nothing about the earlier ones.
 * @type {(query: URLSearchParams, text: string) => string}
 */
export const noRows = (query, text) => (query.has("from") ? words().pager.emptyPage : text);

/**
 * A form that puts its fields in the page's address.
 * @type {(view: string, action: string, ...fields: Child[]) => HTMLElement}
 */
export function filterForm(view, action, ...fields) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const typed = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget))];
    const given = typed.map(([name, value]) => [name, typeof value === "string" ? value.trim() : ""]);
    history.pushState(null, "", address(view, new URLSearchParams(given.filter(([, value]) => value))));
    dispatchEvent(new Event("hashchange"));
  };
  const send = html("button", { class: "primary" }, action);
  return html("form", { class: "filter", "data-key": view, submit }, ...fields, send);
}

/** The attributes of a field for a name, which a phone must not correct. */
export const VERBATIM = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };

/** @type {(query: URLSearchParams, name: string, label: string) => HTMLElement} */
export const field = (query, name, label) =>
  html("label", {}, label, html("input", { name, value: query.get(name) ?? "", ...VERBATIM }));

/** @type {string[]} */
let suggestedTopics = [];
let suggestionTimer = 0;

/** @param {Event} event */
function suggestTopics(event) {
  const input = /** @type {HTMLInputElement} */ (event.currentTarget);
  const suggest = async () => {
    // The field works without suggestions, and the view says what is wrong.
    suggestedTopics = await get("topic-names", { topic: input.value.trim() }).catch(() => []);
    redraw();
  };
  clearTimeout(suggestionTimer);
  suggestionTimer = window.setTimeout(() => void suggest(), SUGGESTION_DELAY_MS);
}

/**
 * A field that suggests the names of topics.
 * @param {URLSearchParams} query
 */
export function topicField(query) {
  const value = query.get("topic") ?? "";
  return html(
    "label",
    {},
    words().topic,
    html("input", { name: "topic", value, list: "topics", focus: suggestTopics, input: suggestTopics, ...VERBATIM }),
    html("datalist", { id: "topics" }, ...suggestedTopics.map((value) => html("option", { value }))),
  );
}

/** @type {(text: string, id: string) => HTMLElement} */
export const messageLink = (text, id) => html("a", { class: "id", href: address("search", { q: id }) }, text);
