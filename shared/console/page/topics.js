// What each topic holds and does, with its quotas. Those that hold most come first.

import { get } from "./api.js";
import { address, badge, card, empty, html, muted, searchForm, table } from "./dom.js";
import { bytes, count, span, time, words } from "./words.js";

/** @import { Topic } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @param {URLSearchParams} query */
export const topicsForm = (query) => searchForm("topics", query, [["topic", words().topic]], words().findTopics);

/** @param {URLSearchParams} query */
export async function topics(query) {
  const say = words();
  const { rows, limit } = await get("topics", query);
  const list = table(rows, [
    [say.topic, nameAndRemarks, "text"],
    [say.pending, (row) => lines(pendingLink(row), known(row.pending_bytes, bytes)), "number"],
    [say.retained, (row) => lines(count(row.messages), known(row.retained_bytes, bytes)), "number"],
    [say.nextAndLastDue, (row) => lines(known(row.next_due_ms, time), known(row.last_due_ms, time))],
    [say.perSecond, rates, "number"],
    [say.refusals, (row) => known(row.refusals, count), "number"],
    [say.worstLateness, (row) => known(row.worst_lateness_ms, span), "number"],
    [say.quotasAndRetention, limits],
  ]);
  const cutShort = rows.length === limit && muted(say.firstRows(count(limit)));
  return [card(say.pages.topics, cutShort, rows.length ? list : empty(say.noTopics))];
}

/** @type {(...children: Child[]) => HTMLElement} */
const lines = (...children) => html("div", {}, ...children.map((child) => child && html("div", {}, child)));

/** @type {(value: number | null | undefined, format: (value: number) => string) => string} */
const known = (value, format) => (typeof value === "number" ? format(value) : "–");

/** @param {Topic} row */
function nameAndRemarks(row) {
  return lines(
    html("strong", {}, row.topic),
    row.is_over_share && badge("bad", words().overShare),
    row.is_exact === false && badge("plain", words().beingRecounted),
  );
}

/** @param {Topic} row */
function pendingLink({ topic, pending }) {
  return pending ? html("a", { href: address("pending", { topic }) }, count(pending)) : known(pending, count);
}

/** @param {Topic} row */
function rates(row) {
  const { sends, releases, cancels } = words().rates;
  return lines(
    `${sends} ${known(row.sends_per_second, count)}`,
    `${releases} ${known(row.releases_per_second, count)}`,
    `${cancels} ${known(row.cancels_per_second, count)}`,
  );
}

/** @param {Topic} row */
function limits({ quotas, policy: { retention } }) {
  const say = words();
  /** @type {(name: keyof Topic["quotas"], format: (value: number) => string) => Child} */
  const quota = (name, format) => quotas[name] !== null && `${say.quotas[name]} ≤ ${format(quotas[name])}`;
  return lines(
    quota("max_pending", count),
    quota("max_bytes", bytes),
    quota("max_delay_ms", span),
    quota("max_sends_per_second", count),
    retention === "until_read" && say.keptUntilRead,
    typeof retention === "object" && say.keptFor(span(retention.millis)),
  );
}
