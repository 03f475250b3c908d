// What the search box finds: each message's timeline, and the verdict for each group.

import { pendingButtons } from "../actions.js";
import { html } from "../dom.js";
import { said, time } from "../format.js";
import { noRows, pageQuery, pager } from "../lists.js";
import { fromNow } from "../status.js";
import { badge, banner, card, command, empty, facts, muted } from "../widgets.js";
import { words } from "../words.js";

/** @import { Answers, Explanation, Verdict, VerdictKind } from "../api.js" */
/** @import { Child } from "../dom.js" */

/** @type {VerdictKind[]} */
const AS_MEANT = [
  "waiting",
  "rescheduled",
  "in_progress",
  "leased",
  "no_heartbeat",
  "broadcast",
  "cancelled",
  "replaced",
  "rolled_back",
  "purged",
  "cancel_message",
];
/** @type {VerdictKind[]} */
const WILL_COME = [
  "behind",
  "behind_key",
  "in_retry",
  "paused",
  "throttled",
  "not_indexed",
  "group_offline",
  "transaction_open",
  "scheduler_behind",
];

/** @type {import("../app.js").View} */
export function search(query, watch) {
  if (!query.get("q")) {
    return { content: () => [empty(words().search.help)] };
  }
  const poll = watch("search", pageQuery(query, "q"));
  return { content: () => poll.answer && results(query, poll.answer) };
}

/** @type {(query: URLSearchParams, page: Answers["search"]) => Child[]} */
function results(query, page) {
  const say = words().search;
  return [
    // The box may hold another word by now.
    html("h2", { class: "results" }, say.results(query.get("q") ?? ""), " ", page.rows.length > 1 && muted(say.order)),
    ...page.notes.map((note) => banner("warn", note.text, said(note))),
    ...page.rows.map(explanation),
    page.rows.length === 0 && empty(noRows(query, words().pager.emptyPage)),
    pager("search", query, page),
  ];
}

/** @param {Explanation} explanation */
function explanation({ message, timeline, notes, verdicts }) {
  const say = words();
  const conclusion = [...verdicts.map(verdict), ...notes.map((note) => html("p", { class: "note" }, said(note)))];
  if (!message) {
    const wasRefused = verdicts.some(({ verdict }) => verdict === "refused");
    return card("no message", wasRefused ? say.search.refused : say.search.notFound, null, ...conclusion);
  }
  const events = timeline.map((event) =>
    html("li", {}, html("time", {}, time(event.time_ms, "millisecond")), html("p", {}, said(event))),
  );
  return card(
    message.offset_msg_id,
    html("span", { class: "id" }, message.msg_id),
    message.is_pending && pendingButtons(message),
    facts(
      [say.topic, message.topic],
      [say.key, message.keys.join(" ")],
      [say.tag, message.tag],
      [say.due, message.due_ms !== null && html("span", {}, time(message.due_ms), " ", muted(fromNow(message.due_ms)))],
      // The lists link to a message by this id, and the suggested commands use it.
      [say.offsetId, html("span", { class: "id" }, message.offset_msg_id)],
      [say.body, message.body],
    ),
    html(
      "div",
      { class: "columns" },
      html("div", {}, html("h3", {}, say.search.verdict), ...conclusion),
      html("div", {}, html("h3", {}, say.search.timeline), html("ol", { class: "timeline" }, ...events)),
    ),
  );
}

/** @type {(kind: VerdictKind) => import("../widgets.js").Tone} */
function toneOf(kind) {
  if (kind === "committed") {
    return "good";
  }
  if (AS_MEANT.includes(kind)) {
    return "plain";
  }
  return WILL_COME.includes(kind) ? "warn" : "bad";
}

/** @param {Verdict} found */
function verdict(found) {
  const label = badge(toneOf(found.verdict), words().verdicts[found.verdict]);
  const heading = html("div", {}, found.group && html("strong", {}, found.group), label);
  return html("div", { class: "verdict" }, heading, html("p", {}, said(found)), command(found.command));
}
