// The pending messages, in due order.

import { changeButton, get } from "./api.js";
import { address, badge, card, empty, html, muted, searchForm, table } from "./dom.js";
import { count, span, time, words } from "./words.js";

/** @param {URLSearchParams} query */
export function pendingForm(query) {
  const say = words();
  return searchForm(
    "pending",
    query,
    [
      ["topic", say.topic],
      ["key", say.key],
      ["tag", say.tag],
      ["level", say.level],
    ],
    say.search,
  );
}

/** @type {(message: import("./api.js").Named) => HTMLElement} */
export const whyLink = (message) =>
  html("a", { class: "id", href: address("why", { id: message.offset_msg_id }) }, message.msg_id);

/** @param {import("./api.js").Pending} row */
function keptBack({ held, holds }) {
  return holds.length > 0 ? badge("bad", words().hold.badge) : held && badge("warn", words().held);
}

/** @param {URLSearchParams} query */
export async function pending(query) {
  const [say, { rows, limit }] = [words(), await get("pending", query)];
  const list = table(rows, [
    [
      say.due,
      (row) =>
        html(
          "span",
          {},
          time(row.due_ms),
          " ",
          muted((row.due_ms < Date.now() ? "−" : "+") + span(Math.abs(row.due_ms - Date.now()))),
        ),
    ],
    [say.level, (row) => html("span", {}, row.level?.toString() ?? say.timers, " ", keptBack(row))],
    [say.topic, (row) => row.topic, "text"],
    [say.key, (row) => row.keys.join(" "), "text"],
    [say.tag, (row) => row.tag, "text"],
    [say.id, whyLink, "text"],
    [
      "",
      (row) => html("span", { class: "actions" }, changeButton("reschedule", row), changeButton("cancel", row)),
      "number",
    ],
  ]);
  return [
    card(
      query.has("held") ? say.hold.messages : say.pending,
      rows.length === limit && muted(say.firstRows(count(limit))),
      rows.length ? list : empty(say.nothingPending),
    ),
  ];
}
