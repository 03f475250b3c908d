// Asks the console the same question again and again, and knows how old the latest answer is.

import { asFailure, get } from "./api.js";
import { redraw } from "./dom.js";

/** @import { Answers, Failure } from "./api.js" */

const PAUSE_MIN_MS = 2000;
const PAUSE_MAX_MS = 10_000;
/** A slow question is asked less often, so that an open page keeps the console busy for a quarter of the time. */
const PAUSE_FACTOR = 3;
/** An answer counts as out of date once the next is this late. */
const GRACE_MS = 6000;

/** Tells how long ago it was made. */
export class Stopwatch {
  #wall = Date.now();
  #monotonic = performance.now();

  /** The monotonic clock may stand still while a laptop sleeps, and the wall clock may be set back. */
  get elapsed() {
    return Math.max(Date.now() - this.#wall, performance.now() - this.#monotonic);
  }
}

/** @template {keyof Answers} Name */
export class Poll {
  /** @type {Answers[Name] | undefined} The latest answer, which stays when a later request fails. */
  answer;
  /** @type {Failure | undefined} Why the latest request has failed. */
  failure;
  /** @type {Stopwatch | undefined} Runs from when the latest answer was asked for. */
  age;
  /** @type {Stopwatch | undefined} Runs while a request waits. */
  wait;

  #ask;
  #timeoutMs;
  #pauseMs = PAUSE_MIN_MS;
  #round = new AbortController();

  /**
   * Starts at once.
   * @param {Name} name
   * @param {Record<string, string>} query
   * @param {number} timeoutMs
   */
  constructor(name, query, timeoutMs) {
    this.#ask = (/** @type {AbortSignal} */ signal) => get(name, query, signal);
    this.#timeoutMs = timeoutMs;
    this.restart();
  }

  get isCurrent() {
    return !this.failure && this.age !== undefined && this.age.elapsed < this.#pauseMs + GRACE_MS;
  }

  /** Gives up the request that waits, and asks now. */
  restart() {
    this.stop();
    this.#round = new AbortController();
    void this.#run(this.#round.signal);
  }

  stop() {
    this.#round.abort();
    this.wait = undefined;
  }

  /** @param {AbortSignal} stopped */
  async #run(stopped) {
    while (!stopped.aborted) {
      if (!document.hidden || !this.age) {
        await this.#askOnce(stopped);
      }
      await new Promise((resolve) => setTimeout(resolve, this.#pauseMs));
    }
  }

  /** @param {AbortSignal} stopped */
  async #askOnce(stopped) {
    const wait = new Stopwatch();
    this.wait = wait;
    const outcome = await this.#ask(AbortSignal.any([stopped, AbortSignal.timeout(this.#timeoutMs)])).then(
      (answer) => ({ answer, age: wait, failure: undefined }),
      (/** @type {unknown} */ error) => ({ failure: asFailure(error) }),
    );
    if (stopped.aborted) {
      return;
    }
    Object.assign(this, outcome);
    this.wait = undefined;
    const tookMs = outcome.failure ? 0 : wait.elapsed;
    // A question with a short timeout is there to notice silence, so its pause stays short too.
    this.#pauseMs = Math.min(Math.max(PAUSE_MIN_MS, PAUSE_FACTOR * tookMs), PAUSE_MAX_MS, this.#timeoutMs / 2);
    redraw();
  }
}
