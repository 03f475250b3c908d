// Consumer groups, and the dead letters of one.

import { changeButton, get } from "./api.js";
import { address, badge, card, empty, html, muted, table } from "./dom.js";
import { whyLink } from "./pending.js";
import { count, span, time, words } from "./words.js";

/** @import { Group, Lag } from "./api.js" */

/** @param {URLSearchParams} query */
export async function groups(query) {
  const [say, { rows, limit }, chosen] = [words(), await get("groups"), query.get("group")];
  /** @type {(cell: (lag: Lag) => string) => (group: Group) => HTMLElement} */
  const byTopic = (cell) => (group) => html("div", {}, ...group.topics.map((lag) => html("div", {}, cell(lag))));
  const list = table(rows, [
    [say.group, (row) => html("strong", {}, row.group), "text"],
    [
      say.members,
      ({ members }) => (members === null ? "?" : members ? badge("good", count(members)) : badge("plain", say.offline)),
    ],
    [say.topic, byTopic((lag) => lag.topic), "text"],
    [say.lag, byTopic((lag) => count(lag.lag)), "number"],
    [say.leased, byTopic((lag) => count(lag.leased)), "number"],
    [say.waited, byTopic((lag) => (lag.waited_ms === null ? "–" : span(lag.waited_ms))), "number"],
    [
      say.deadLetters,
      ({ group, dead_letters }) =>
        dead_letters ? html("a", { href: address("groups", { group }) }, count(dead_letters)) : muted("0"),
      "number",
    ],
  ]);
  const all = card(
    say.pages.groups,
    rows.length === limit && muted(say.firstRows(count(limit))),
    rows.length ? list : empty(say.noGroups),
  );
  return chosen ? [await deadLetters(chosen), all] : [all];
}

/** @param {string} group */
async function deadLetters(group) {
  const [say, { rows, limit }] = [words(), await get("dead-letters", new URLSearchParams({ group }))];
  const list = table(rows, [
    [say.died, (row) => time(row.died_ms)],
    [say.topic, (row) => row.topic, "text"],
    [say.key, (row) => row.keys.join(" "), "text"],
    [say.body, (row) => row.body, "text"],
    [say.id, whyLink, "text"],
    [say.tries, (row) => count(row.reconsume_times), "number"],
    ["", (row) => changeButton("replay", row, group), "number"],
  ]);
  return card(
    `${say.deadLetters}: ${group}`,
    rows.length === limit && muted(say.firstRows(count(limit))),
    rows.length ? list : empty(say.noDeadLetters),
  );
}
