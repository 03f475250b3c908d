// All that keeps due messages back: the broker's holds with their ways out, and the operator's brakes.

import { brakeButtons } from "../actions.js";
import { html } from "../dom.js";
import { count, said } from "../format.js";
import { link } from "../lists.js";
import { badge, card, command, empty, lines, table } from "../widgets.js";
import { words } from "../words.js";

/** @import { Brake, BrakeSetting, BrakeTarget, Holds } from "../api.js" */
/** @import { Child } from "../dom.js" */

/** @type {import("../app.js").View} */
export function holds(_query, watch) {
  const poll = watch("holds", {});
  const content = () =>
    poll.answer && [
      ...holdBanners(poll.answer.hold),
      poll.answer.hold.holds.length === 0 && card("no hold", words().hold.heading, null, empty(words().hold.none)),
      brakeList(poll.answer.brakes),
    ];
  return { content };
}

/** @param {Holds} hold */
export function holdBanners({ holds, waiting }) {
  const say = words().hold;
  return holds.map((hold) =>
    html(
      "section",
      { class: "card hold bad", "data-key": hold.cause },
      html(
        "header",
        {},
        html("h2", {}, say.title(say.causes[hold.cause])),
        waiting > 0 && badge("bad", say.waiting(count(waiting))),
      ),
      html("h3", {}, say.reason),
      html("p", {}, said(hold.reason)),
      html("h3", {}, say.coverage),
      html("p", {}, said(hold.coverage), " ", link("pending", { held: "true" }, say.messages)),
      html("h3", {}, say.wayOut),
      html("p", {}, said(hold.way_out)),
      command(hold.command),
    ),
  );
}

/** @type {(setting: BrakeSetting) => Child[]} */
export const brakeBadges = ({ paused, per_second }) => [
  paused && badge("warn", words().paused),
  per_second !== null && badge("warn", words().throttledTo(count(per_second))),
];

/** @type {(level: string) => string} */
export const levelName = (level) => (level === "timer" ? words().timers : `${words().level} ${level}`);

/** @type {(brake: Brake) => BrakeTarget} */
const targetOf = (brake) => ("topic" in brake ? { topic: brake.topic } : { level: brake.level });

/** @param {Brake[]} brakes */
function brakeList(brakes) {
  const say = words();
  const name = (/** @type {Brake} */ brake) => ("topic" in brake ? brake.topic : levelName(brake.level));
  const rows = table(brakes, (brake) => JSON.stringify(targetOf(brake)), [
    [say.brakes.target, (brake) => link("pending", targetOf(brake), name(brake)), "text"],
    [say.state, (brake) => lines(...brakeBadges(brake))],
    [say.brakes.keptBack, (brake) => count(brake.kept_back), "number"],
    ["", (brake) => brakeButtons(targetOf(brake), brake), "number"],
  ]);
  return card("brakes", say.brakes.title, null, brakes.length > 0 ? rows : empty(say.brakes.none));
}
