// The open leases: which consumer has which message, and until when.

import { count, time } from "../format.js";
import { field, filterForm, messageLink, noRows, pageQuery, pager, topicField, total } from "../lists.js";
import { fromNow } from "../status.js";
import { badge, card, empty, lines, muted, table } from "../widgets.js";
import { words } from "../words.js";

/** @import { Lease, Page } from "../api.js" */

const TONES = /** @type {const} */ ({ leased: "good", ended: "warn", behind_key: "plain", dying: "bad" });

/** @type {import("../app.js").View} */
export function leases(query, watch) {
  const poll = watch("leases", pageQuery(query, "group", "topic"));
  return {
    form: () => filterForm("leases", words().filter, field(query, "group", words().group), topicField(query)),
    content: () => poll.answer && [list(query, poll.answer)],
  };
}

/** @type {(query: URLSearchParams, page: Page<Lease>) => HTMLElement} */
function list(query, page) {
  const say = words();
  const rows = table(page.rows, ({ group, topic, queue, offset }) => [group, topic, queue, offset].join(" "), [
    [say.group, (row) => row.group, "text"],
    [say.topic, (row) => lines(row.topic, muted(say.leases.place(String(row.queue), String(row.offset)))), "text"],
    [say.leases.message, message, "text"],
    [say.state, (row) => badge(TONES[row.state], say.leases.states[row.state])],
    [say.leases.holder, (row) => row.holder ?? "–", "text"],
    [say.leases.attempt, (row) => count(row.attempt), "number"],
    [say.leases.until, ({ until_ms }) => (until_ms === null ? "–" : lines(time(until_ms), muted(fromNow(until_ms))))],
  ]);
  const content = page.rows.length > 0 ? rows : empty(noRows(query, say.leases.none));
  return card("leases", say.leases.title, total(page), content, pager("leases", query, page));
}

/** @param {Lease} row */
const message = ({ keys, msg_id, offset_msg_id }) =>
  offset_msg_id === null
    ? muted(words().verdicts.not_indexed)
    : lines(keys.join(" "), messageLink(msg_id ?? offset_msg_id, offset_msg_id));
