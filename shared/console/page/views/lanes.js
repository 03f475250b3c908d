// The overview's table of lanes, and the figures that are drawn from a lane's history.

import { brakeButtons } from "../actions.js";
import { html } from "../dom.js";
import { count, ifKnown, span } from "../format.js";
import { link } from "../lists.js";
import { sparkline } from "../plots.js";
import { badge, card, lines, muted, table } from "../widgets.js";
import { words } from "../words.js";
import { brakeBadges, levelName } from "./holds.js";

/** @import { Lane, ProcessState, Series } from "../api.js" */

/** Short, so that the rate shows a new throttle or a stall soon. */
const RATE_WINDOW_MS = 10_000;
const LATENESS_WINDOW_MS = 60_000;

/** @type {Record<ProcessState, import("../widgets.js").Tone>} */
export const PROCESS_TONES = { up: "good", recovering: "warn", waiting: "warn", stuck: "bad", down: "bad" };

/** @type {(values: (number | null)[]) => number} */
export const sum = (values) => values.reduce((/** @type {number} */ total, value) => total + (value ?? 0), 0);

/** @type {(series: Series, stepMs: number) => string} */
export function releaseRate({ released }, stepMs) {
  const known = released.slice(-RATE_WINDOW_MS / stepMs).filter((count) => count !== null);
  return ifKnown(known.length > 0 ? (sum(known) * 1000) / stepMs / known.length : null, count);
}

/** @type {(series: Series, stepMs: number) => string} */
export function meanLateness({ measured, mean_lateness_ms }, stepMs) {
  const counts = measured.slice(-LATENESS_WINDOW_MS / stepMs);
  const means = mean_lateness_ms.slice(-LATENESS_WINDOW_MS / stepMs);
  const totalMs = sum(counts.map((count, step) => (count ?? 0) * (means[step] ?? 0)));
  return ifKnown(sum(counts) > 0 ? totalMs / sum(counts) : null, span);
}

/** @type {(lane: Lane) => boolean} */
const isIdle = (lane) =>
  lane.scheduler === "up" && !lane.is_kept_back && sum([lane.pending, ...lane.history.released]) === 0;

/** @type {(lane: Lane) => boolean} */
const isLevelOrTimers = ({ lane }) => /^(\d+|timer)$/.test(lane);

/** @type {(all: Lane[], slots: number, stepMs: number) => HTMLElement} */
export function lanes(all, slots, stepMs) {
  const say = words();
  const rows = (/** @type {Lane[]} */ some) =>
    table(some, (lane) => lane.lane, [
      [say.lanes.lane, laneLink, "text"],
      [say.lanes.delay, (lane) => lane.delay ?? (lane.lane === "timer" ? say.lanes.anyDelay : "–")],
      [say.lanes.scheduler, scheduler],
      [say.pending, (lane) => count(lane.pending), "number"],
      ["", (lane) => sparkline({ values: lane.history.pending, style: "filled" }, slots), "spark"],
      [say.releasedPerSecond, (lane) => releaseRate(lane.history, stepMs), "number"],
      [say.lateness, (lane) => meanLateness(lane.history, stepMs), "number"],
      ["", (lane) => sparkline({ values: lane.history.mean_lateness_ms, style: "first" }, slots), "spark"],
      [say.overdue, overdue, "number"],
      ["", buttonsOf, "number"],
    ]);
  const busy = all.filter((lane) => !isIdle(lane));
  const idle = all.filter(isIdle);
  const idleNames = idle.map((lane) => lane.delay ?? (lane.lane === "timer" ? say.timers : lane.lane));
  const summary = html("summary", { class: "muted" }, say.lanes.idle(idleNames.join(say.comma)));
  return card(
    "lanes",
    say.lanes.title,
    null,
    busy.length > 0 && rows(busy),
    idle.length > 0 && html("details", { class: "idle" }, summary, rows(idle)),
  );
}

/** @param {Lane} lane */
function laneLink({ lane, braked_topic }) {
  if (braked_topic !== null) {
    return link("pending", { topic: braked_topic }, words().lanes.ofBrake(braked_topic));
  }
  return lane === "hold"
    ? link("pending", { held: "true" }, words().hold.lane)
    : link("pending", { level: lane }, levelName(lane));
}

/** @param {Lane} lane */
function scheduler(lane) {
  const state = lane.scheduler ?? "down";
  const brake = brakeBadges(lane);
  return lines(
    (state !== "up" || !brake.some(Boolean)) && badge(PROCESS_TONES[state], words().health[state]),
    ...brake,
  );
}

/** @param {Lane} lane */
function overdue({ overdue, overdue_ms, is_kept_back }) {
  const say = words();
  if (overdue === 0) {
    return muted("0");
  }
  return is_kept_back
    ? badge("warn", say.keptBackCount(count(overdue)))
    : badge("bad", `${count(overdue)}${say.comma}${say.oldest(span(overdue_ms ?? 0))}`);
}

/** @param {Lane} lane */
function buttonsOf(lane) {
  if (lane.braked_topic !== null) {
    return brakeButtons({ topic: lane.braked_topic }, lane);
  }
  return isLevelOrTimers(lane) && brakeButtons({ level: lane.lane }, lane);
}
