// The console's requests, and the shapes of their answers.

import { ask, button, toast } from "./dom.js";
import { words } from "./words.js";

/**
 * @typedef {{ text: string, text_zh: string }} Say
 * @typedef {"up" | "recovering" | "waiting" | "stuck" | "down"} Health
 * @typedef {{ name: string, state: Health, restarts: number, memory_bytes: number | null }} Process
 * @typedef {Say & { check: string, severity: "note" | "warning" | "critical", command: string }} Finding
 * @typedef {{ address: string, role: "leader" | "follower" | "absent", epoch: number, in_sync: boolean, lag_bytes: number | null }} Replica
 * @typedef {{ pending: number[], released: number[], mean_lateness_ms: (number | null)[], p99_lateness_ms: (number | null)[] }} Series
 *
 * @typedef {"damage" | "lost_tail" | "restore" | "promotion" | "clock" | "export"} HoldCause
 * @typedef {{ cause: HoldCause, reason: Say, coverage: Say, way_out: Say, command: string }} Hold
 *
 * @typedef {object} Lane
 * @property {string} lane
 * @property {string | null} delay
 * @property {string | null} braked_topic
 * @property {boolean} paused
 * @property {Health | null} scheduler
 * @property {number} pending
 * @property {number} overdue
 * @property {number | null} overdue_ms
 * @property {Series} history
 *
 * @typedef {object} Overview
 * @property {string} broker
 * @property {string} version
 * @property {Process[]} processes
 * @property {Finding[]} findings
 * @property {{ holds: Hold[], waiting: number }} hold
 * @property {Replica[]} replicas
 * @property {Lane[]} lanes
 * @property {Series} history
 * @property {number} step_ms
 * @property {number} sends
 * @property {number} refused
 * @property {number} cancels
 * @property {number} dead_letters
 * @property {{ free: number, used_percent: number }} disk
 *
 * @typedef {{ start_ms: number, step_ms: number, counts: number[] }} Horizon
 * @typedef {{ msg_id: string, offset_msg_id: string, tag: string | null, keys: string[] }} Named
 * @typedef {Named & { topic: string, level: number | null, held: boolean, holds: HoldCause[], due_ms: number }} Pending
 * @typedef {Named & { topic: string | null, reconsume_times: number, died_ms: number, body: string }} DeadLetter
 * @typedef {{ topic: string, lag: number, leased: number, waited_ms: number | null }} Lag
 * @typedef {{ group: string, members: number | null, topics: Lag[], dead_letters: number }} Group
 * @typedef {Say & { group: string | null, verdict: string, command: string | null }} Verdict
 *
 * @typedef {object} Account
 * @property {number} pending
 * @property {number} pending_bytes
 * @property {number} retained_bytes
 * @property {boolean} is_exact
 * @property {boolean} is_over_share
 * @property {number} refusals
 * @property {number} sends_per_second
 * @property {number} releases_per_second
 * @property {number} cancels_per_second
 * @property {number | null} worst_lateness_ms
 *
 * @typedef {object} TopicSettings
 * @property {string} topic
 * @property {number} messages
 * @property {number | null} next_due_ms
 * @property {number | null} last_due_ms
 * @property {{ retention: "default" | "until_read" | { millis: number } }} policy
 * @property {Record<"max_pending" | "max_bytes" | "max_delay_ms" | "max_sends_per_second", number | null>} quotas
 *
 * @typedef {TopicSettings & Partial<Account>} Topic A store of format 3 has no accounts.
 *
 * @typedef {object} Story
 * @property {(Named & { topic: string, body: string, is_pending: boolean }) | null} message
 * @property {(Say & { time_ms: number, event: string })[]} timeline
 * @property {Say[]} notes
 * @property {Verdict[]} verdicts
 *
 * @typedef {object} Answers
 * @property {Overview} overview
 * @property {Record<"hour" | "day" | "month", Horizon>} forecast
 * @property {{ rows: Pending[], limit: number }} pending
 * @property {{ rows: Topic[], limit: number }} topics
 * @property {{ rows: Group[], limit: number }} groups
 * @property {{ rows: DeadLetter[], limit: number }} dead-letters
 * @property {Story[]} why
 */

/**
 * Asks for the token if the console wants it. The token is kept until the tab closes.
 * @param {string} path
 * @param {RequestInit} request
 * @returns {Promise<unknown>}
 */
async function call(path, request) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, {
    ...request,
    headers: token ? { authorization: `Bearer ${token}` } : {},
  });
  /** @type {unknown} */
  const answer = await response.json();
  if (response.status === 401 && !document.querySelector("dialog")) {
    const text = token ? words().wrongToken : words().tokenHelp;
    const given = await ask(words().token, text, { type: "password", pattern: " *[!-~]+ *" });
    if (given) {
      sessionStorage.setItem("token", given);
      return call(path, request);
    }
  }
  if (!response.ok) {
    throw new Error(/** @type {{ error: string }} */ (answer).error);
  }
  return answer;
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {URLSearchParams} [query]
 */
export async function get(name, query) {
  return /** @type {Answers[Name]} */ (await call(`${name}?${query?.toString() ?? ""}`, {}));
}

/** @type {(error: unknown) => string} */
export const causeOf = (error) =>
  error instanceof Error && !(error instanceof TypeError) ? error.message : words().unreachable;

/**
 * A button that asks, makes a change, says how that went, and has the page drawn again.
 * @param {"cancel" | "reschedule" | "replay"} name
 * @param {Named} message
 * @param {string} [group]
 */
export function changeButton(name, message, group) {
  const change = async () => {
    const field = name === "reschedule" ? { value: "30m" } : undefined;
    const delay = await ask(words()[name], words().about[name](message.keys.join(" ") || message.msg_id), field);
    if (delay !== null) {
      await call(name, { method: "POST", body: JSON.stringify({ id: message.offset_msg_id, delay, group }) });
      toast("good", words().done[name]);
      dispatchEvent(new Event("hashchange"));
    }
  };
  return button(words()[name], () => {
    change().catch((/** @type {unknown} */ error) => {
      toast("bad", causeOf(error));
    });
  });
}
