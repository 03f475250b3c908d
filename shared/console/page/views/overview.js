// The first view: the holds, the main figures, the pipeline, what needs attention, the forecast and the lanes.

import { html } from "../dom.js";
import { bytes, count, ifKnown, said, seconds, shortCount, span, time } from "../format.js";
import { barPlot, linePlot } from "../plots.js";
import { hasTrouble, isCurrent, now } from "../status.js";
import { badge, card, cause, command, muted, table } from "../widgets.js";
import { words } from "../words.js";
import { holdBanners } from "./holds.js";
import { lanes, meanLateness, PROCESS_TONES, releaseRate, sum } from "./lanes.js";

/** @import { Finding, Horizon, Overview, Process, Replica } from "../api.js" */
/** @import { Poll } from "../poll.js" */

/** A plot spans at least this many samples, so that the first few do not fill its width. */
const SLOTS_MIN = 31;
const DAY_MS = 86_400_000;

/** @type {import("../app.js").View} */
export function overview(_query, watch) {
  const poll = watch("overview", {});
  const forecastPoll = watch("forecast", {});
  const content = () => {
    const broker = poll.answer;
    if (!broker) {
      return undefined;
    }
    const slots = Math.max(SLOTS_MIN, broker.history.pending.length);
    return [
      ...holdBanners(broker.hold),
      figures(broker),
      pipeline(broker, isCurrent(poll)),
      broker.replicas.length > 0 && replicas(broker.replicas),
      html("div", { class: "columns" }, ...plots(broker, slots, now() - (poll.age?.elapsed ?? 0))),
      forecast(forecastPoll),
      lanes(broker.lanes, slots, broker.step_ms),
    ];
  };
  return { content };
}

/** @type {(label: string, value: string, detail: string, tone?: string) => HTMLElement} */
const figure = (label, value, detail, tone = "") =>
  html("div", { class: `card figure ${tone}` }, html("h3", {}, label), html("strong", {}, value), muted(detail));

/** @param {Overview} broker */
function figures({ lanes, history, step_ms, sends, cancels, dead_letters, disk }) {
  const say = words();
  const pending = sum(lanes.map((lane) => lane.pending));
  return html(
    "div",
    { class: "figures" },
    figure(say.pending, count(pending), say.overview.sendsAndCancels(shortCount(sends), shortCount(cancels))),
    overdueFigure(lanes),
    figure(say.releasedPerSecond, releaseRate(history, step_ms), say.overview.rateWindow),
    figure(say.lateness, meanLateness(history, step_ms), say.overview.latenessWindow),
    figure(say.deadLetters, count(dead_letters), say.overview.awaitReplay, dead_letters ? "warn" : ""),
    figure(say.overview.diskFree, bytes(disk.free), say.used(count(disk.used_percent))),
  );
}

/** @param {Overview["lanes"]} lanes */
function overdueFigure(lanes) {
  const say = words();
  const late = lanes.filter((lane) => lane.overdue > 0 && !lane.is_kept_back);
  const all = sum(lanes.map((lane) => lane.overdue));
  if (late.length > 0) {
    const oldestMs = Math.max(...late.map((lane) => lane.overdue_ms ?? 0));
    return figure(say.overdue, count(all), say.oldest(span(oldestMs)), "bad");
  }
  return figure(say.overdue, count(all), all ? say.overview.allKeptBack : say.overview.noneOverdue, all ? "warn" : "");
}

/** @type {(name: string, job: string, members: Process[]) => HTMLElement} */
function stage(name, job, members) {
  const say = words();
  const state = members.find((process) => process.state !== "up")?.state ?? (members.length ? "up" : "down");
  const up = members.filter((process) => process.state === "up").length;
  const restarts = sum(members.map((process) => process.restarts));
  const memory = sum(members.map((process) => process.memory_bytes));
  const details = [job, memory && bytes(memory), restarts && say.overview.restarts(count(restarts))];
  const health = members.length > 1 ? `${count(up)}/${count(members.length)} ${say.health.up}` : say.health[state];
  return html(
    "li",
    { class: `stage ${PROCESS_TONES[state]}` },
    html("div", {}, html("strong", {}, name), badge(PROCESS_TONES[state], health)),
    muted(details.filter(Boolean).join(" · ")),
  );
}

/** @type {(broker: Overview, isCurrent: boolean) => HTMLElement} */
function pipeline({ processes, findings, hold, refused }, isCurrent) {
  const say = words().overview;
  const named = (/** @type {string} */ name) => processes.filter((process) => process.name.startsWith(name));
  const stages = [
    stage("ingest", refused ? say.refused(count(refused)) : say.jobs.ingest, named("ingest")),
    stage("dispatcher", say.jobs.dispatcher, named("dispatcher")),
    stage(say.schedulers, say.jobs.schedulers, named("scheduler")),
    stage("delivery", say.jobs.delivery, named("delivery")),
  ];
  const urgent = findings.filter((finding) => finding.severity !== "note");
  // A hold's banner says the same as its finding. The clock's hold and an export's have checks of their own.
  const withoutBanner = urgent.filter(
    ({ check }) => check !== "hold" && !hold.holds.some(({ cause }) => cause === check),
  );
  const verdict = isCurrent ? overallVerdict(urgent) : badge("plain", words().notKnown);
  const list = html("ol", { class: "pipeline" }, ...stages);
  return card("pipeline", say.pipeline, verdict, list, ...withoutBanner.map(finding));
}

/** @param {Finding[]} urgent */
function overallVerdict(urgent) {
  const say = words().overview;
  if (hasTrouble() || urgent.some(({ severity }) => severity === "critical")) {
    return badge("bad", say.needsAttention);
  }
  return urgent.length > 0 ? badge("warn", say.needsAttention) : badge("good", say.allWell);
}

/** @param {Finding} found */
function finding(found) {
  const label = badge(found.severity === "critical" ? "bad" : "warn", words().severity[found.severity]);
  const text = html("div", {}, html("p", {}, said(found)), command(found.command));
  return html("div", { class: "finding", "data-key": `${found.check} ${found.command}` }, label, text);
}

/** @param {Replica[]} all */
function replicas(all) {
  const say = words().replicas;
  const tone = (/** @type {Replica} */ { role, in_sync }) => (role === "absent" ? "bad" : in_sync ? "good" : "warn");
  const rows = table(all, (replica) => replica.address, [
    [say.address, (replica) => replica.address],
    [say.role, (replica) => badge(tone(replica), say[replica.role])],
    [say.inSync, (replica) => (replica.in_sync ? say.yes : say.no)],
    [say.epoch, (replica) => count(replica.epoch), "number"],
    [say.lag, (replica) => ifKnown(replica.lag_bytes, bytes), "number"],
  ]);
  return card("replicas", say.title, null, rows);
}

/** @type {(broker: Overview, slots: number, endMs: number) => HTMLElement[]} */
function plots({ history, step_ms }, slots, endMs) {
  const say = words().overview;
  const marks = [time(endMs - (slots - 1) * step_ms, "clock"), time(endMs, "clock")];
  const backlog = [{ values: history.pending, style: "filled" }];
  const lateness = [
    { values: history.p99_lateness_ms, style: "second" },
    { values: history.mean_lateness_ms, style: "first" },
  ];
  const legend = html(
    "span",
    { class: "legend" },
    html("span", { class: "first" }, say.mean),
    html("span", { class: "second" }, say.p99),
  );
  return [
    card("backlog", say.backlog, null, linePlot(backlog, slots, shortCount, marks)),
    card("lateness", words().lateness, legend, linePlot(lateness, slots, span, marks)),
  ];
}

/**
 * The console counts a large backlog seldom, so the forecast says its own age.
 * @param {Poll<"forecast">} poll
 */
function forecast({ answer, failure }) {
  const say = words().overview;
  const names = /** @type {const} */ (["hour", "day", "month"]);
  return card(
    "forecast",
    say.forecast,
    muted(answer ? say.counted(seconds(Math.max(0, now() - answer.hour.start_ms))) : words().status.loading),
    failure?.reason && cause(failure),
    answer && html("div", { class: "columns" }, ...names.map((name) => horizon(say.horizon[name], answer[name]))),
  );
}

/** @type {(title: string, horizon: Horizon) => HTMLElement} */
function horizon(title, { start_ms, step_ms, counts }) {
  const form = step_ms * counts.length < DAY_MS ? "clockMinute" : "dayAndMinute";
  const at = (/** @type {number} */ bar) => time(start_ms + bar * step_ms, form);
  const describe = (/** @type {number} */ bar) => `${at(bar)} – ${at(bar + 1)}: ${count(counts[bar] ?? 0)}`;
  const heading = html("h3", {}, title, html("strong", {}, count(sum(counts))));
  return html("div", { class: "horizon" }, heading, barPlot(counts, shortCount, describe, [at(0), at(counts.length)]));
}
