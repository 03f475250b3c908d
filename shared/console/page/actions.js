// The buttons that change something. Each names what it acts on, in its dialog and in its notice.

import { changeButton } from "./changes.js";
import { html } from "./dom.js";
import { count, parseClockTime, parseDelay, time } from "./format.js";
import { address } from "./lists.js";
import { fromNow, now } from "./status.js";
import { buttons, facts } from "./widgets.js";
import { words } from "./words.js";

/** @import { BrakeSetting, BrakeTarget, ChangeAnswer, Message } from "./api.js" */
/** @import { Change, Reading } from "./changes.js" */

/** @typedef {Message & { due_ms?: number | null }} DueMessage */

const PER_SECOND_MAX = 1_000_000;
/** As far ahead as any broker lets a message be due. */
const DELAY_MAX_MS = 36_500 * 86_400_000;
const NAME_CHARS_MAX = 80;

/**
 * The parts that all changes of one message share. The broker's id is sent, as it names no other message.
 * @type {(name: "cancel" | "reschedule" | "replay", message: DueMessage, group?: string) => Change}
 */
function messageChange(name, message, group) {
  const say = () => words().actions[name];
  const keys = message.keys.join(" ");
  const keysOrId = keys && keys.length <= NAME_CHARS_MAX ? keys : message.msg_id;
  // The same key can be in several topics, and dead in several groups.
  const place = group ?? message.topic;
  return {
    name,
    body: { id: message.offset_msg_id, group },
    title: () => say().title(place ? `${keysOrId} (${place})` : keysOrId),
    description: () => [
      facts(
        [words().group, group],
        [words().topic, message.topic],
        [words().key, keys],
        [words().due, typeof message.due_ms === "number" && time(message.due_ms)],
        [words().id, html("span", { class: "id" }, message.msg_id)],
      ),
      html("p", {}, say().effect),
    ],
    confirm: () => say().confirm,
    result: () => say().result,
    outcomeAddress: address("search", { q: message.offset_msg_id }),
  };
}

/** @type {(text: string) => Reading} */
function readDueTime(text) {
  const say = words().actions.reschedule;
  const delay = parseDelay(text);
  const due = delay === undefined ? parseClockTime(text) : now() + delay;
  if (due === undefined && parseClockTime(`${text}Z`) !== undefined) {
    return { hint: say.skipped };
  }
  if (due === undefined) {
    return { hint: say.help(time(now() + 86_400_000, "minute").slice(0, 16)) };
  }
  if (due - now() > DELAY_MAX_MS) {
    return { hint: say.tooFar };
  }
  if (delay === undefined && due < now()) {
    return { hint: say.past(time(due)) };
  }
  const body = delay === undefined ? { due_ms: due } : { delay: `${String(delay)}ms` };
  return { body, hint: delay === 0 ? say.dueAtOnce : say.dueAt(time(due), fromNow(due)) };
}

/** @param {DueMessage} message */
export function pendingButtons(message) {
  const say = words().actions;
  /** @type {Change} */
  const reschedule = {
    ...messageChange("reschedule", message),
    field: { label: () => words().actions.reschedule.field, read: readDueTime },
    result: ({ due_ms }) =>
      due_ms ? words().actions.reschedule.nowDueAt(time(due_ms)) : words().actions.reschedule.result,
  };
  return buttons(
    // An open transaction has no due time to change.
    message.due_ms !== null && changeButton(say.reschedule.button, reschedule),
    changeButton(say.cancel.button, messageChange("cancel", message)),
  );
}

/** @type {(letter: Message, group: string) => HTMLElement} */
export const replayButton = (letter, group) =>
  changeButton(words().actions.replay.button, {
    ...messageChange("replay", letter, group),
    outcomeAddress: address("dead-letters", { group, q: letter.offset_msg_id }),
  });

/** @param {BrakeTarget} target */
export function nameOfTarget(target) {
  const say = words();
  if ("topic" in target) {
    return say.theTopic(target.topic);
  }
  return target.level === "timer" ? say.theTimers : say.theLevel(target.level);
}

/** @type {(answer: ChangeAnswer) => string} */
function brakeResult({ paused, per_second }) {
  const say = words().actions.brake;
  if (paused) {
    return per_second ? say.pausedAndThrottled(count(per_second)) : say.paused;
  }
  return per_second ? say.throttled(count(per_second)) : say.free;
}

/** @type {(name: "pause" | "resume" | "throttle", target: BrakeTarget) => Change} */
function brakeChange(name, target) {
  const say = () => words().actions[name];
  return {
    name,
    body: target,
    title: () => say().title(nameOfTarget(target)),
    description: () => [html("p", {}, say().effect)],
    confirm: () => say().button,
    result: brakeResult,
    outcomeAddress: address("holds"),
  };
}

/** @type {(text: string) => Reading} */
function readRate(text) {
  const say = words().actions.throttle;
  const per_second = Number(text);
  if (!/^\d+$/.test(text) || per_second > PER_SECOND_MAX) {
    return { hint: say.help(count(PER_SECOND_MAX)) };
  }
  return { body: { per_second }, hint: per_second ? say.limit(count(per_second)) : say.noLimit };
}

/**
 * A level can only be paused, and a topic can be throttled too.
 * @type {(target: BrakeTarget, setting: BrakeSetting) => HTMLElement}
 */
export function brakeButtons(target, { paused }) {
  const say = words().actions;
  const name = paused ? "resume" : "pause";
  const field = { label: () => words().actions.throttle.field, read: readRate };
  return buttons(
    changeButton(say[name].button, brakeChange(name, target)),
    "topic" in target && changeButton(say.throttle.button, { ...brakeChange("throttle", target), field }),
  );
}
