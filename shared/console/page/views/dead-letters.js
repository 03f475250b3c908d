// One group's dead letters.

import { replayButton } from "../actions.js";
import { html } from "../dom.js";
import { count, time } from "../format.js";
import { field, filterForm, messageLink, noRows, pageQuery, pager, total } from "../lists.js";
import { banner, card, empty, table } from "../widgets.js";
import { words } from "../words.js";

/** @import { DeadLetter, Page } from "../api.js" */

/** @type {import("../app.js").View} */
export function deadLetters(query, watch) {
  const group = query.get("group") ?? "";
  const poll = watch("dead-letters", { ...pageQuery(query, "q"), group });
  const form = () =>
    filterForm(
      "dead-letters",
      words().filter,
      html("input", { type: "hidden", name: "group", value: group }),
      field(query, "q", words().letters.search),
    );
  return { form, content: () => poll.answer && [list(query, group, poll.answer)] };
}

/** @type {(query: URLSearchParams, group: string, page: Page<DeadLetter>) => HTMLElement} */
function list(query, group, page) {
  const say = words();
  const rows = table(page.rows, (row) => row.offset_msg_id, [
    [say.letters.died, (row) => time(row.died_ms)],
    [say.topic, (row) => row.topic, "text"],
    [say.key, (row) => row.keys.join(" "), "text"],
    [say.body, (row) => row.body, "text"],
    [say.id, (row) => messageLink(row.msg_id, row.offset_msg_id), "text"],
    [say.letters.tries, (row) => count(row.reconsume_times), "number"],
    ["", (row) => replayButton(row, group), "number"],
  ]);
  const none = query.get("q") ? say.letters.noneMatches : say.letters.none;
  return card(
    "dead letters",
    say.letters.title(group),
    total(page),
    page.rows.length > 0 ? rows : empty(noRows(query, none)),
    page.is_cut_short && banner("warn", "cut short", say.letters.cutShort),
    pager("dead-letters", query, page),
  );
}
