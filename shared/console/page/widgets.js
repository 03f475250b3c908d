// The small parts that all views are made of.

import { html } from "./dom.js";
import { said } from "./format.js";
import { language, words } from "./words.js";

/** @import { Failure } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @typedef {"good" | "plain" | "warn" | "bad"} Tone */

/** @type {(key: string, title: Child, aside: Child, ...children: Child[]) => HTMLElement} */
export const card = (key, title, aside, ...children) =>
  html("section", { class: "card", "data-key": key }, html("header", {}, html("h2", {}, title), aside), ...children);

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @type {(tone: Tone, key: string, ...children: Child[]) => HTMLElement} */
export const banner = (tone, key, ...children) =>
  html("div", { class: `banner ${tone}`, "data-key": key }, ...children);

/** @type {(text: string) => HTMLElement} */
export const muted = (text) => html("span", { class: "muted" }, text);

/** @type {(text: string) => HTMLElement} */
export const empty = (text) => html("p", { class: "empty" }, text);

/** @type {(text: string | null) => Child} */
export const command = (text) => text && html("code", { class: "command" }, text);

/** @type {(text: string, click: () => void) => HTMLElement} */
export const button = (text, click) => html("button", { type: "button", click }, text);

/** @type {(...buttons: Child[]) => HTMLElement} */
export const buttons = (...buttons) => html("span", { class: "actions" }, ...buttons);

/** @type {(...children: Child[]) => HTMLElement} */
export const lines = (...children) => html("div", {}, ...children.map((child) => child && html("div", {}, child)));

/**
 * Names and their values. A pair without a value is left out.
 * @type {(...pairs: [name: string, value: Child][]) => HTMLElement}
 */
export const facts = (...pairs) =>
  html(
    "dl",
    {},
    ...pairs.map(([name, value]) => value && html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );

/**
 * On a phone each row becomes a block, in which every cell stands beside its column's title.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf What tells a row from all others, so that it keeps its nodes when it moves.
 * @param {[title: string, cell: (row: Row) => Child, style?: string][]} columns
 */
export function table(rows, keyOf, columns) {
  const head = columns.map(([title, , style]) => html("th", { class: style ?? "" }, title));
  const cells = (/** @type {Row} */ row) =>
    columns.map(([title, cell, style]) => html("td", { class: style ?? "", "data-title": title }, cell(row)));
  const body = rows.map((row) => html("tr", { "data-key": keyOf(row) }, ...cells(row)));
  const whole = html("table", {}, html("thead", {}, html("tr", {}, ...head)), html("tbody", {}, ...body));
  return html("div", { class: "scroll" }, whole);
}

/**
 * Why a request has failed. Where the Chinese says less than the English, the English can be unfolded below it.
 * @param {Failure} failure
 */
export function cause(failure) {
  if (!failure.reason) {
    return html("p", {}, words().status.unreachable);
  }
  const sentence = said(failure.reason);
  const original = html("details", {}, html("summary", {}, words().status.original), failure.reason.text);
  return html(
    "div",
    { class: "cause" },
    html("p", { class: /^(ingest|delivery) /.test(sentence) ? "" : "sentence" }, sentence),
    failure.isAbridged && language() !== "en" && original,
  );
}
