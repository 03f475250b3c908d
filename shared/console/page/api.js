// The console's requests, and the shapes of their answers.

import { forgetToken, storedToken } from "./token.js";
import { chinese } from "./words/chinese.js";
import { english } from "./words/english.js";

/**
 * @typedef {{ text: string, text_zh: string }} LocalizedText
 * @typedef {"up" | "recovering" | "waiting" | "stuck" | "down"} ProcessState
 * @typedef {{ name: string, state: ProcessState, restarts: number, memory_bytes: number | null }} Process
 * @typedef {LocalizedText & { check: string, severity: "note" | "warning" | "critical", command: string }} Finding
 * @typedef {{ address: string, role: "leader" | "follower" | "absent", epoch: number, in_sync: boolean, lag_bytes: number | null }} Replica
 * @typedef {Record<"pending" | "released" | "measured" | "mean_lateness_ms" | "p99_lateness_ms", (number | null)[]>} Series
 *
 * @typedef {"damage" | "lost_tail" | "restore" | "promotion" | "clock" | "export"} HoldCause
 * @typedef {{ cause: HoldCause, reason: LocalizedText, coverage: LocalizedText, way_out: LocalizedText, command: string }} Hold
 * @typedef {{ holds: Hold[], waiting: number }} Holds
 * @typedef {{ paused: boolean, per_second: number | null }} BrakeSetting
 * @typedef {{ topic: string } | { level: string }} BrakeTarget
 * @typedef {BrakeTarget & BrakeSetting & { kept_back: number }} Brake
 *
 * @typedef {object} Pulse
 * @property {string} broker
 * @property {number} now_ms
 * @property {Process[]} not_up
 * @property {HoldCause[]} holds
 * @property {boolean} is_follower
 * @property {boolean} has_token
 *
 * @typedef {object} Lane
 * @property {string} lane
 * @property {string | null} delay
 * @property {string | null} braked_topic
 * @property {boolean} paused
 * @property {number | null} per_second
 * @property {boolean} is_kept_back
 * @property {ProcessState | null} scheduler
 * @property {number} pending
 * @property {number} overdue
 * @property {number | null} overdue_ms
 * @property {Series} history
 *
 * @typedef {object} Overview
 * @property {Process[]} processes
 * @property {Finding[]} findings
 * @property {Holds} hold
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
 * @typedef {Record<"hour" | "day" | "month", Horizon>} Forecast
 * @typedef {{ msg_id: string, offset_msg_id: string, topic: string | null, tag: string | null, keys: string[] }} Message
 * @typedef {Message & { level: number | null, held: boolean, holds: HoldCause[], due_ms: number }} Pending
 * @typedef {Message & { reconsume_times: number, died_ms: number, body: string }} DeadLetter
 * @typedef {{ topic: string, lag: number, leased: number, waited_ms: number | null, has_committed: boolean }} Lag
 * @typedef {{ group: string, members: number | null, broadcasts: boolean, topics: Lag[], dead_letters: number }} Group
 *
 * @typedef {object} Lease
 * @property {string} group
 * @property {string} topic
 * @property {number} queue
 * @property {number} offset
 * @property {"leased" | "ended" | "behind_key" | "dying"} state
 * @property {string | null} holder
 * @property {number} attempt
 * @property {number | null} until_ms
 * @property {string | null} offset_msg_id
 * @property {string | null} msg_id
 * @property {string[]} keys
 *
 * @typedef {object} Account
 * @property {number} pending
 * @property {number} pending_bytes
 * @property {number} retained_bytes
 * @property {number} held_bytes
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
 * @property {number} kept_back
 * @property {number | null} next_due_ms
 * @property {number | null} last_due_ms
 * @property {{ retention: "default" | "until_read" | { millis: number } }} policy
 * @property {Record<"max_pending" | "max_bytes" | "max_delay_ms" | "max_sends_per_second", number | null>} quotas
 *
 * @typedef {TopicSettings & BrakeSetting & Partial<Account>} Topic A store of format 3 has no accounts.
 *
 * @typedef {keyof typeof import("./words/english.js").english.verdicts} VerdictKind
 * @typedef {LocalizedText & { group: string | null, verdict: VerdictKind, command: string | null }} Verdict
 *
 * @typedef {object} Explanation
 * @property {(Message & { body: string, is_pending: boolean, due_ms: number | null }) | null} message
 * @property {(LocalizedText & { time_ms: number })[]} timeline
 * @property {LocalizedText[]} notes
 * @property {Verdict[]} verdicts
 */

/**
 * @template Row
 * @typedef {{ rows: Row[], next: string | null, total?: number, is_cut_short?: boolean }} Page
 */

/**
 * @typedef {{
 *   pulse: Pulse,
 *   overview: Overview,
 *   forecast: Forecast,
 *   holds: { hold: Holds, brakes: Brake[] },
 *   pending: Page<Pending>,
 *   topics: Page<Topic>,
 *   "topic-names": string[],
 *   groups: Page<Group>,
 *   leases: Page<Lease>,
 *   "dead-letters": Page<DeadLetter>,
 *   search: Page<Explanation> & { notes: LocalizedText[] },
 * }} Answers
 * @typedef {"cancel" | "reschedule" | "replay" | "pause" | "resume" | "throttle"} ChangeName
 * @typedef {{ due_ms?: number | null } & Partial<BrakeSetting>} ChangeAnswer
 * @typedef {{ error?: string, error_zh?: string, is_abridged?: boolean, is_outcome_unknown?: boolean }} ErrorBody
 */

/** A request that has no result. */
export class Failure extends Error {
  /**
   * Without arguments, the console has not answered.
   * @param {number} [status]
   * @param {ErrorBody} [body]
   */
  constructor(status, { error, error_zh, is_abridged, is_outcome_unknown } = {}) {
    super(error);
    /** @type {LocalizedText | null} What the console has said. A proxy's answer in its place counts as none. */
    this.reason = error && error_zh ? { text: error, text_zh: error_zh } : null;
    this.isAbridged = is_abridged ?? false;
    this.needsToken = status === 401 && this.reason !== null;
    /** Whether a change may have taken effect, or may still. */
    this.isOutcomeUnknown = is_outcome_unknown ?? this.reason === null;
  }
}

/** @type {(error: unknown) => Failure} */
export const asFailure = (error) => (error instanceof Failure ? error : new Failure());

/** @type {(path: string, request: RequestInit) => Promise<unknown>} */
async function call(path, request) {
  const token = storedToken();
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`api/${path}`, { ...request, headers });
  // A request whose head is too large is refused without a body.
  if (response.status === 431) {
    throw new Failure(response.status, { error: english.status.tooLong, error_zh: chinese.status.tooLong });
  }
  /** @type {unknown} */
  const answer = await response.json();
  if (response.status === 401 && token && token === storedToken()) {
    forgetToken();
  }
  if (!response.ok) {
    throw new Failure(response.status, /** @type {ErrorBody} */ (answer));
  }
  return answer;
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {Record<string, string>} query
 * @param {AbortSignal} [signal]
 */
export async function get(name, query, signal) {
  return /** @type {Answers[Name]} */ (await call(`${name}?${new URLSearchParams(query).toString()}`, { signal }));
}

/** @type {(name: ChangeName, body: object, signal: AbortSignal) => Promise<ChangeAnswer>} */
export const post = async (name, body, signal) =>
  /** @type {ChangeAnswer} */ (await call(name, { method: "POST", body: JSON.stringify(body), signal }));
