// The first page: the holds, the pipeline, what needs attention, the lanes and the forecast.

import { get } from "./api.js";
import { address, badge, card, command, html, muted, table } from "./dom.js";
import { holdBanners, isAboutAHold } from "./holds.js";
import { barPlot, linePlot, sparkline } from "./plots.js";
import { bytes, count, said, shortCount, span, time, words } from "./words.js";

/** @import { Finding, Health, Horizon, Lane, Overview, Process, Replica, Series } from "./api.js" */

const FEWEST_SLOTS = 31;

export async function overview() {
  const [broker, forecast] = await Promise.all([get("overview"), get("forecast")]);
  document.title = `${broker.broker} · duemq`;
  const slots = Math.max(FEWEST_SLOTS, broker.history.pending.length);
  const horizons = /** @type {const} */ (["hour", "day", "month"]).map((name) =>
    horizon(words().horizon[name], forecast[name]),
  );
  return [
    ...holdBanners(broker.hold),
    figures(broker),
    pipeline(broker),
    ...(broker.replicas.length > 0 ? [replicas(broker.replicas)] : []),
    html("div", { class: "columns" }, ...plots(broker, slots)),
    card(words().forecast, null, html("div", { class: "columns" }, ...horizons)),
    lanes(broker.lanes, slots, broker.step_ms),
  ];
}

/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {(series: Series, stepMillis: number) => { perSecond: number, lateness: string }} */
function lastMinute(series, stepMillis) {
  const steps = -60_000 / stepMillis;
  const [released, means] = [series.released.slice(steps), series.mean_lateness_ms.slice(steps)];
  const lateness = sum(released.map((count, step) => count * (means[step] ?? 0))) / sum(released);
  return {
    perSecond: (sum(released) * 1000) / stepMillis / Math.max(1, released.length),
    lateness: Number.isNaN(lateness) ? "–" : span(lateness),
  };
}

/** @param {Overview} broker */
function figures(broker) {
  const [say, minute] = [words(), lastMinute(broker.history, broker.step_ms)];
  const [overdue, oldest] = [
    sum(broker.lanes.map((lane) => lane.overdue)),
    Math.max(...broker.lanes.map((lane) => lane.overdue_ms ?? 0)),
  ];
  /** @type {(label: string, value: string, detail: string, tone?: string) => HTMLElement} */
  const figure = (label, value, detail, tone = "") =>
    html("div", { class: `card figure ${tone}` }, html("h3", {}, label), html("strong", {}, value), muted(detail));
  return html(
    "div",
    { class: "figures" },
    figure(
      say.pending,
      count(sum(broker.lanes.map((lane) => lane.pending))),
      say.sendsAndCancels(shortCount(broker.sends), shortCount(broker.cancels)),
    ),
    figure(say.overdue, count(overdue), overdue ? say.oldest(span(oldest)) : say.noneOverdue, overdue ? "bad" : ""),
    figure(say.releasedPerSecond, count(minute.perSecond), say.lastMinute),
    figure(say.lateness, minute.lateness, say.meanOfMinute),
    figure(say.deadLetters, count(broker.dead_letters), say.awaitReplay, broker.dead_letters ? "warn" : ""),
    figure(say.diskFree, bytes(broker.disk.free), say.used(count(broker.disk.used_percent))),
  );
}

/** @type {(state: Health) => string} */
const toneOf = (state) => ({ up: "good", recovering: "warn", waiting: "warn", stuck: "bad", down: "bad" })[state];

/** @param {Overview} broker */
function pipeline({ processes, findings, hold, refused }) {
  /** @type {(name: string, job: string, members: Process[]) => HTMLElement} */
  const stage = (name, job, members) => {
    const state = members.find((process) => process.state !== "up")?.state ?? (members.length ? "up" : "down");
    const up = members.filter((process) => process.state === "up").length;
    const restarts = sum(members.map((process) => process.restarts));
    const facts = [
      job,
      bytes(sum(members.map((process) => process.memory_bytes ?? 0))),
      restarts && words().restarts(count(restarts)),
    ];
    const health =
      members.length > 1 ? `${count(up)}/${count(members.length)} ${words().health.up}` : words().health[state];
    return html(
      "li",
      { class: toneOf(state) },
      html("div", {}, html("strong", {}, name), badge(toneOf(state), health)),
      muted(facts.filter(Boolean).join(" · ")),
    );
  };
  const named = (/** @type {string} */ name) => processes.filter((process) => process.name.startsWith(name));
  const { jobs, schedulers } = words();
  const stages = [
    stage("ingest", refused ? words().refused(count(refused)) : jobs.ingest, named("ingest")),
    stage("dispatcher", jobs.dispatcher, named("dispatcher")),
    stage(schedulers, jobs.schedulers, named("scheduler")),
    stage("delivery", jobs.delivery, named("delivery")),
  ];
  const urgent = findings.filter((finding) => finding.severity !== "note");
  const verdict = urgent[0]
    ? badge(urgent[0].severity === "critical" ? "bad" : "warn", words().needsAttention)
    : badge("good", words().allWell);
  const withoutBanner = urgent.filter((found) => !isAboutAHold(found, hold.holds));
  return card(words().pipeline, verdict, html("ol", { class: "pipeline" }, ...stages), ...withoutBanner.map(finding));
}

/** @param {Replica[]} all */
function replicas(all) {
  const say = words().replicas;
  const tone = (/** @type {Replica} */ { role, in_sync }) => (role === "absent" ? "bad" : in_sync ? "good" : "warn");
  return card(
    say.title,
    null,
    table(all, [
      [say.address, (replica) => replica.address],
      [say.role, (replica) => badge(tone(replica), say[replica.role])],
      [say.inSync, (replica) => (replica.in_sync ? say.yes : say.no)],
      [say.epoch, (replica) => count(replica.epoch), "number"],
      [say.lag, (replica) => (replica.lag_bytes === null ? "–" : bytes(replica.lag_bytes)), "number"],
    ]),
  );
}

/** @param {Finding} found */
function finding(found) {
  const label = badge(found.severity === "critical" ? "bad" : "warn", words().severity[found.severity]);
  return html("div", { class: "finding" }, label, html("div", {}, html("p", {}, said(found)), command(found.command)));
}

/** @type {(broker: Overview, slots: number) => HTMLElement[]} */
function plots({ history, step_ms }, slots) {
  const marks = [1, 0.5].map((share) => time(Date.now() - share * (slots - 1) * step_ms, 11)).concat(words().now);
  const lateness = [
    { values: history.p99_lateness_ms, style: "second" },
    { values: history.mean_lateness_ms, style: "first" },
  ];
  const legend = html(
    "span",
    { class: "legend" },
    html("span", { class: "first" }, words().mean),
    html("span", { class: "second" }, words().p99),
  );
  return [
    card(words().backlog, null, linePlot([{ values: history.pending, style: "filled" }], slots, shortCount, marks)),
    card(words().lateness, legend, linePlot(lateness, slots, span, marks)),
  ];
}

/** @type {(title: string, horizon: Horizon) => HTMLElement} */
function horizon(title, { start_ms, step_ms, counts }) {
  const from = step_ms < 86_400_000 ? 11 : 5;
  const at = (/** @type {number} */ bar) => time(start_ms + bar * step_ms, from, 16);
  const describe = (/** @type {number} */ bar) => `${at(bar)} – ${at(bar + 1)}: ${count(counts[bar] ?? 0)}`;
  const heading = html("h3", {}, title, html("strong", {}, count(sum(counts))));
  return html(
    "div",
    { class: "horizon" },
    heading,
    barPlot(counts, shortCount, describe, [words().now, at(counts.length / 2), at(counts.length)]),
  );
}

/** @param {Lane} lane */
function laneLink({ lane, braked_topic }) {
  const say = words();
  /** @type {(query: Record<string, string>, text: string) => HTMLElement} */
  const link = (query, text) => html("a", { href: address("pending", query) }, text);
  if (braked_topic !== null) {
    return link({ topic: braked_topic }, `${braked_topic}, ${say.held}`);
  }
  if (lane === "hold") {
    return link({ held: "true" }, say.hold.lane);
  }
  return link({ level: lane }, lane === "timer" ? say.timers : `${say.level} ${lane}`);
}

/** @type {(all: Lane[], slots: number, stepMillis: number) => HTMLElement} */
function lanes(all, slots, stepMillis) {
  const say = words();
  const isIdle = (/** @type {Lane} */ lane) =>
    lane.scheduler === "up" &&
    lane.lane !== "hold" &&
    !lane.paused &&
    !lane.braked_topic &&
    !lane.pending &&
    sum(lane.history.released) === 0;
  const [busy, idle] = [all.filter((lane) => !isIdle(lane)), all.filter(isIdle)];
  return card(
    say.lanes,
    null,
    busy.length > 0 &&
      table(busy, [
        [say.lane, laneLink],
        [say.delay, (lane) => lane.delay ?? (lane.lane === "timer" ? say.anyDelay : "–")],
        [
          say.scheduler,
          ({ paused, scheduler }) =>
            paused ? badge("warn", say.paused) : badge(toneOf(scheduler ?? "down"), say.health[scheduler ?? "down"]),
        ],
        [say.pending, (lane) => count(lane.pending), "number"],
        ["", (lane) => sparkline({ values: lane.history.pending, style: "filled" }, slots), "spark"],
        [say.releasedPerSecond, (lane) => count(lastMinute(lane.history, stepMillis).perSecond), "number"],
        [say.lateness, (lane) => lastMinute(lane.history, stepMillis).lateness, "number"],
        ["", (lane) => sparkline({ values: lane.history.mean_lateness_ms, style: "first" }, slots), "spark"],
        [
          say.overdue,
          (lane) =>
            lane.overdue
              ? badge("bad", `${count(lane.overdue)}, ${say.oldest(span(lane.overdue_ms ?? 0))}`)
              : muted("0"),
          "number",
        ],
      ]),
    idle.length > 0 &&
      html("p", { class: "muted footnote" }, say.idleLanes(idle.map((lane) => lane.delay ?? say.timers).join(", "))),
  );
}
