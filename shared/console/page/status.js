// What stands above every view: how old its data is, whether the console answers, and which processes are not up.

import { html } from "./dom.js";
import { count, seconds, span, time } from "./format.js";
import { link } from "./lists.js";
import { Poll } from "./poll.js";
import { banner, cause } from "./widgets.js";
import { words } from "./words.js";

/** @import { Answers } from "./api.js" */
/** @import { Child } from "./dom.js" */

const PULSE_TIMEOUT_MS = 4000;
/** The console answers the pulse within milliseconds, whatever the size of the store. */
const SILENT_AFTER_MS = 2500;
/** The page goes by the host's clock once the browser's differs from it by this much. */
const CLOCK_DIFFERENCE_MIN_MS = 5000;
/** A message that has fallen due since the last update is not late, and must not look so. */
const ABOUT_NOW_MS = 3000;
const PROCESSES_NAMED_MAX = 4;

/** The cheapest request that there is. A view's own may be slow, so its silence proves nothing. */
export const pulse = new Poll("pulse", {}, PULSE_TIMEOUT_MS);

/** Whether the console has stopped answering. */
export const isSilent = () => pulse.failure?.reason === null || (pulse.wait?.elapsed ?? 0) > SILENT_AFTER_MS;

/** Whether the pulse knows of anything that is wrong. */
export const hasTrouble = () => Boolean(pulse.answer && pulse.answer.not_up.length + pulse.answer.holds.length > 0);

/** The time on the broker's host, where the browser's clock is wrong. */
export function now() {
  const onHost = pulse.answer && pulse.age ? pulse.answer.now_ms + pulse.age.elapsed : Date.now();
  return Math.abs(onHost - Date.now()) < CLOCK_DIFFERENCE_MIN_MS ? Date.now() : onHost;
}

/** @type {(millis: number) => string} */
export function fromNow(millis) {
  const ahead = millis - now();
  if (Math.abs(ahead) < ABOUT_NOW_MS) {
    return words().aboutNow;
  }
  return ahead < 0 ? words().ago(span(-ahead)) : words().ahead(span(ahead));
}

/** @type {(poll: Poll<keyof Answers>) => boolean} */
export const isCurrent = (poll) => poll.isCurrent && !isSilent();

/**
 * The age of a view's data, for the bar that stays at the top of the window.
 * @param {Poll<keyof Answers> | undefined} poll
 */
export function freshness(poll = pulse) {
  const say = words().status;
  const age = poll.age && seconds(poll.age.elapsed);
  /** @type {(tone: string, text: string) => HTMLElement} */
  const shown = (tone, text) => html("span", { class: `freshness ${tone}` }, text);
  if (isSilent()) {
    return shown("bad", age ? say.silentWithAge(age) : say.silent);
  }
  if (!age) {
    return poll.failure ? shown("warn", say.noData) : shown("plain", say.loading);
  }
  return poll.isCurrent ? shown("good", say.updated(age)) : shown("warn", say.outOfDate(age));
}

/**
 * Says why a view's data cannot be trusted, or is missing.
 * @type {(poll: Poll<keyof Answers> | undefined) => Child}
 */
export function warning(poll) {
  const say = words().status;
  const shownSince = poll?.age && html("p", {}, say.dataFrom(time(now() - poll.age.elapsed)));
  const failure = poll?.failure ?? pulse.failure;
  /** @type {(tone: "bad" | "warn", ...children: Child[]) => HTMLElement} */
  const alert = (tone, ...children) => html("div", { class: `banner ${tone}`, role: "alert" }, ...children, shownSince);
  if (isSilent()) {
    return alert("bad", html("strong", {}, say.silent), html("p", {}, say.unreachable, " ", say.keepsTrying));
  }
  if (failure) {
    return alert("bad", cause(failure));
  }
  return poll?.age && !poll.isCurrent && alert("warn", html("p", {}, say.slow));
}

/**
 * What is wrong with the broker, for the views that would not show it themselves.
 * @type {(view: string) => Child[]}
 */
export function troubles(view) {
  const say = words();
  if (!pulse.answer || !isCurrent(pulse)) {
    return [];
  }
  const { not_up, holds, is_follower } = pulse.answer;
  const named = not_up.slice(0, PROCESSES_NAMED_MAX).map(({ name, state }) => `${name} ${say.health[state]}`);
  const more = not_up.length > named.length ? [say.status.more(count(not_up.length - named.length))] : [];
  const processes = say.status.notUp([...named, ...more].join(say.comma));
  const held = say.hold.title(holds.map((cause) => say.hold.causes[cause]).join(say.comma));
  return [
    not_up.length > 0 && view !== "overview" && banner("bad", "processes", link("overview", {}, processes)),
    holds.length > 0 && !["overview", "holds"].includes(view) && banner("bad", "holds", link("holds", {}, held)),
    is_follower && banner("plain", "follower", say.status.follower),
  ];
}
