// What each topic holds and does, with its quotas and its brake. Those that hold most come first.

import { brakeButtons } from "../actions.js";
import { html } from "../dom.js";
import { bytes, count, ifKnown, span, time } from "../format.js";
import { filterForm, link, noRows, pageQuery, pager, topicField, total } from "../lists.js";
import { badge, card, empty, lines, muted, table } from "../widgets.js";
import { words } from "../words.js";
import { brakeBadges } from "./holds.js";

/** @import { Page, Topic } from "../api.js" */
/** @import { Child } from "../dom.js" */

/** @type {import("../app.js").View} */
export function topics(query, watch) {
  const poll = watch("topics", pageQuery(query, "topic"));
  return {
    form: () => filterForm("topics", words().filter, topicField(query)),
    content: () => poll.answer && [list(query, poll.answer)],
  };
}

/** @type {(query: URLSearchParams, page: Page<Topic>) => HTMLElement} */
function list(query, page) {
  const say = words();
  const rows = table(page.rows, (row) => row.topic, [
    [say.topic, nameAndRemarks, "text"],
    [say.pending, (row) => lines(pendingLink(row), muted(ifKnown(row.pending_bytes, bytes))), "number"],
    [say.topics.retained, (row) => lines(count(row.messages), muted(ifKnown(row.retained_bytes, bytes))), "number"],
    [say.topics.nextAndLastDue, (row) => lines(ifKnown(row.next_due_ms, time), ifKnown(row.last_due_ms, time))],
    [say.topics.perSecond, rates, "number"],
    [say.topics.refusals, (row) => ifKnown(row.refusals, count), "number"],
    [say.topics.worstLateness, (row) => ifKnown(row.worst_lateness_ms, span), "number"],
    [say.topics.quotasAndRetention, limits],
    ["", (row) => brakeButtons({ topic: row.topic }, row), "number"],
  ]);
  const content = page.rows.length > 0 ? rows : empty(noRows(query, say.topics.none));
  return card("topics", say.tabs.topics, total(page), content, pager("topics", query, page));
}

/** @param {Topic} row */
function nameAndRemarks(row) {
  const say = words();
  return lines(
    html("strong", {}, row.topic),
    ...brakeBadges(row),
    row.kept_back > 0 && muted(say.keptBackCount(count(row.kept_back))),
    row.is_over_share && badge("bad", say.topics.overShare),
    row.is_exact === false && badge("plain", say.topics.beingRecounted),
  );
}

/** @param {Topic} row */
const pendingLink = ({ topic, pending }) =>
  pending ? link("pending", { topic }, count(pending)) : ifKnown(pending, count);

/** @param {Topic} row */
function rates(row) {
  const { sends, releases, cancels } = words().topics.rates;
  return lines(
    `${sends} ${ifKnown(row.sends_per_second, count)}`,
    `${releases} ${ifKnown(row.releases_per_second, count)}`,
    `${cancels} ${ifKnown(row.cancels_per_second, count)}`,
  );
}

/** @param {Topic} row */
function limits({ quotas, policy: { retention }, pending, held_bytes }) {
  const say = words().topics;
  /** @type {(name: keyof Topic["quotas"], format: (value: number) => string, used?: number) => Child} */
  const quota = (name, format, used) => {
    const max = quotas[name];
    if (max === null) {
      return null;
    }
    const text = `${say.quotas[name]} ≤ ${format(max)}`;
    if (used === undefined) {
      return text;
    }
    const share = used >= max ? badge("bad", say.full) : muted(words().used(count((100 * used) / max)));
    return html("span", {}, text, " ", share);
  };
  const all = [
    quota("max_pending", count, pending),
    quota("max_bytes", bytes, held_bytes),
    quota("max_delay_ms", span),
    quota("max_sends_per_second", count),
    retention === "until_read" && say.keptUntilRead,
    typeof retention === "object" && say.keptFor(span(retention.millis)),
  ];
  return all.some(Boolean) ? lines(...all) : "–";
}
