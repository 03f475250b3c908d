// The consumer groups, and how far each is behind.

import { html } from "../dom.js";
import { count, span } from "../format.js";
import { field, filterForm, link, noRows, pageQuery, pager, total } from "../lists.js";
import { badge, card, empty, lines, muted, table } from "../widgets.js";
import { words } from "../words.js";

/** @import { Group, Lag, Page } from "../api.js" */

const RETRY_PREFIX = "%RETRY%";

/** @type {import("../app.js").View} */
export function groups(query, watch) {
  const poll = watch("groups", pageQuery(query, "name"));
  return {
    form: () => filterForm("groups", words().filter, field(query, "name", words().group)),
    content: () => poll.answer && [list(query, poll.answer)],
  };
}

/** @type {(query: URLSearchParams, page: Page<Group>) => HTMLElement} */
function list(query, page) {
  const say = words();
  const rows = table(page.rows, (row) => row.group, [
    [say.group, (row) => html("strong", {}, row.group), "text"],
    [say.groups.members, members],
    [say.groups.lag, totalLag, "number"],
    [say.groups.byTopic, lagByTopic, "text"],
    [say.deadLetters, ({ group, dead_letters }) => link("dead-letters", { group }, count(dead_letters)), "number"],
  ]);
  const content = page.rows.length > 0 ? rows : empty(noRows(query, say.groups.none));
  return card("groups", say.tabs.groups, total(page), content, pager("groups", query, page));
}

/** @param {Group} row */
function members({ members }) {
  const say = words();
  if (members === null) {
    return badge("warn", say.notKnown);
  }
  return members > 0 ? badge("good", count(members)) : badge("plain", say.groups.offline);
}

/** @type {(lag: Lag) => boolean} */
const isOfRetries = ({ topic }) => topic.startsWith(RETRY_PREFIX);

/**
 * With only its retries known, a group may be any way behind in the topics that it reads.
 * @param {Group} row
 */
function totalLag({ topics }) {
  const lag = topics.reduce((sum, { lag }) => sum + lag, 0);
  if (topics.every(isOfRetries)) {
    return lag > 0 ? `≥ ${count(lag)}` : muted(words().notKnown);
  }
  return count(lag);
}

/** @param {Group} row */
function lagByTopic({ group, topics, broadcasts }) {
  const say = words().groups;
  const line = (/** @type {Lag} */ lag) =>
    html(
      "span",
      { class: "lag" },
      html("span", {}, `${isOfRetries(lag) ? say.retries : lag.topic}${words().colon}${count(lag.lag)}`),
      lag.waited_ms !== null && muted(say.waited(span(lag.waited_ms))),
      lag.leased > 0 && link("leases", { group, topic: lag.topic }, say.leased(count(lag.leased))),
      !lag.has_committed && !isOfRetries(lag) && badge("warn", say.neverCommitted),
    );
  const remark = broadcasts ? say.broadcasts : topics.every(isOfRetries) && say.noTopicKnown;
  return lines(...topics.filter((lag) => lag.lag > 0 || !isOfRetries(lag)).map(line), remark && muted(remark));
}
