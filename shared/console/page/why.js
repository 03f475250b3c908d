// A message's timeline, and the verdict for each group.

import { changeButton, get } from "./api.js";
import { badge, card, command, empty, html, searchForm } from "./dom.js";
import { said, time, words } from "./words.js";

/** @import { Story, Verdict } from "./api.js" */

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

/** @param {URLSearchParams} query */
export function whyForm(query) {
  const say = words();
  return searchForm(
    "why",
    query,
    [
      ["id", say.id],
      ["topic", say.topic],
      ["key", say.key],
      ["group", say.group],
    ],
    say.explain,
  );
}

/** @param {URLSearchParams} query */
export async function why(query) {
  return query.size === 0 ? [empty(words().whyHelp)] : (await get("why", query)).reverse().map(story);
}

/** @param {Story} story */
function story({ message, timeline, notes, verdicts }) {
  const say = words();
  const conclusion = [...verdicts.map(verdict), ...notes.map((note) => html("p", { class: "note" }, said(note)))];
  if (!message) {
    return card(say.notFound, null, ...conclusion);
  }
  const facts = [
    [say.topic, message.topic],
    [say.key, message.keys.join(" ")],
    [say.tag, message.tag],
    [say.body, message.body],
  ];
  const events = timeline.map((event) =>
    html("li", {}, html("time", {}, time(event.time_ms, 0, 23)), html("p", {}, said(event))),
  );
  return card(
    html("span", { class: "id" }, message.msg_id),
    message.is_pending &&
      html("span", { class: "actions" }, changeButton("reschedule", message), changeButton("cancel", message)),
    html(
      "dl",
      {},
      ...facts.map(([name, value]) => value && html("div", {}, html("dt", {}, name), html("dd", {}, value))),
    ),
    html(
      "div",
      { class: "columns" },
      html("div", {}, html("h3", {}, say.timeline), html("ol", { class: "timeline" }, ...events)),
      html("div", {}, html("h3", {}, say.verdicts), ...conclusion),
    ),
  );
}

/** @param {Verdict} found */
function verdict(found) {
  const tones = { good: ["committed"], plain: AS_MEANT, warn: WILL_COME };
  const tone = Object.entries(tones).find(([, names]) => names.includes(found.verdict))?.[0] ?? "bad";
  const heading = html("div", {}, found.group && html("strong", {}, found.group), badge(tone, found.verdict));
  return html("div", { class: `verdict ${tone}` }, heading, html("p", {}, said(found)), command(found.command));
}
