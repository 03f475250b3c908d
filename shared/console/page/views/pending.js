// The pending messages, in due order.

import { pendingButtons } from "../actions.js";
import { html } from "../dom.js";
import { time } from "../format.js";
import { field, filterForm, messageLink, noRows, pageQuery, pager, topicField } from "../lists.js";
import { fromNow } from "../status.js";
import { badge, banner, card, empty, lines, muted, table } from "../widgets.js";
import { words } from "../words.js";

/** @import { Page, Pending } from "../api.js" */

/** @type {import("../app.js").View} */
export function pending(query, watch) {
  const poll = watch("pending", pageQuery(query, "topic", "tag", "level", "held"));
  return { form: () => form(query), content: () => poll.answer && [list(query, poll.answer)] };
}

/** @param {URLSearchParams} query */
function form(query) {
  const say = words();
  const held = html("input", { type: "checkbox", name: "held", value: "true", checked: query.get("held") === "true" });
  return filterForm(
    "pending",
    say.filter,
    topicField(query),
    field(query, "tag", say.tag),
    field(query, "level", say.level),
    html("label", { class: "check" }, held, say.hold.onlyHeld),
  );
}

/** @type {(query: URLSearchParams, page: Page<Pending>) => HTMLElement} */
function list(query, page) {
  const say = words();
  const rows = table(page.rows, (row) => row.offset_msg_id, [
    [say.due, (row) => lines(time(row.due_ms), muted(fromNow(row.due_ms)))],
    [say.level, (row) => lines(row.level?.toString() ?? say.timers, keptBack(row))],
    [say.topic, (row) => row.topic, "text"],
    [say.key, (row) => row.keys.join(" "), "text"],
    [say.tag, (row) => row.tag, "text"],
    [say.id, (row) => messageLink(row.msg_id, row.offset_msg_id), "text"],
    ["", pendingButtons, "number"],
  ]);
  return card(
    "pending",
    query.get("held") === "true" ? say.hold.messages : say.pending,
    muted(say.soonestFirst),
    page.rows.length > 0 ? rows : !page.is_cut_short && empty(noRows(query, say.nothingPending)),
    page.is_cut_short && banner("warn", "cut short", say.listingCutShort),
    pager("pending", query, page),
  );
}

/** @param {Pending} row */
function keptBack({ held, holds }) {
  return holds.length > 0 ? badge("bad", words().hold.badge) : held && badge("warn", words().keptBack);
}
