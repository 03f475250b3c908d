// How a change is asked about, sent and reported. `actions.js` has the changes themselves.
//
// An attempt has failed only if the console says so. Without an answer, its outcome is not known.

import { asFailure, post } from "./api.js";
import { html, redraw } from "./dom.js";
import { seconds } from "./format.js";
import { VERBATIM } from "./lists.js";
import { Stopwatch } from "./poll.js";
import { pulse } from "./status.js";
import { storedToken, takeToken, tokenField } from "./token.js";
import { button, cause } from "./widgets.js";
import { words } from "./words.js";

/** @import { ChangeAnswer, ChangeName, Failure } from "./api.js" */
/** @import { Child } from "./dom.js" */

/**
 * What a field's text adds to the request, with a sentence that says how it was understood. Without `body`, the
 * sentence says what is wrong with it.
 * @typedef {{ body?: object, hint: string }} Reading
 *
 * Its texts are functions, so that a notice follows a switch of the language.
 * @typedef {object} Change
 * @property {ChangeName} name
 * @property {object} body
 * @property {() => string} title Says what is done, and to what.
 * @property {() => Child[]} description
 * @property {() => string} confirm The label of the button that sends the change.
 * @property {(answer: ChangeAnswer) => string} result
 * @property {string} outcomeAddress The view that shows whether the change has taken effect.
 * @property {{ label: () => string, read: (text: string) => Reading }} [field]
 *
 * @typedef {{ id: number, change: Change, wait: Stopwatch, answer?: ChangeAnswer, failure?: Failure }} Attempt
 * @typedef {{ change: Change, typed: string, wasSubmitted: boolean, attempt?: Attempt }} Question
 */

/** After this long without an answer, the page says that the outcome is not known yet. */
const UNKNOWN_AFTER_MS = 3000;
/** A little longer than the console waits for ingest. */
const CHANGE_TIMEOUT_MS = 110_000;
/** Only the notice of a success goes away by itself. */
const SUCCESS_SHOWN_MS = 15_000;

/** @type {Question | undefined} What the open dialog asks. */
let question;
/** @type {Set<Attempt>} */
const attempts = new Set();
let lastAttemptId = 0;

/** @type {(attempt: Attempt | undefined) => boolean} */
const isWaiting = (attempt) => attempt !== undefined && !attempt.answer && !attempt.failure;

/** @type {(label: string, change: Change) => HTMLElement} */
export const changeButton = (label, change) =>
  button(label, () => {
    question = { change, typed: "", wasSubmitted: false };
    redraw();
  });

/** A change that is on its way goes on, and gets a notice. */
export function closeDialog() {
  // The reader has seen this failure in the dialog.
  if (question?.attempt?.failure?.isOutcomeUnknown === false) {
    attempts.delete(question.attempt);
  }
  question = undefined;
  redraw();
}

/** @type {(asked: Question, form: HTMLFormElement) => void} */
function submit(asked, form) {
  const { change } = asked;
  takeToken(form);
  asked.wasSubmitted = true;
  const typedBody = change.field ? change.field.read(asked.typed).body : {};
  if (typedBody && !isWaiting(asked.attempt)) {
    if (asked.attempt) {
      attempts.delete(asked.attempt);
    }
    asked.attempt = { id: ++lastAttemptId, change, wait: new Stopwatch() };
    void send(asked.attempt, { ...change.body, ...typedBody });
  }
  redraw();
}

/** @type {(attempt: Attempt, body: object) => Promise<void>} */
async function send(attempt, body) {
  attempts.add(attempt);
  try {
    attempt.answer = await post(attempt.change.name, body, AbortSignal.timeout(CHANGE_TIMEOUT_MS));
    setTimeout(() => attempts.delete(attempt), SUCCESS_SHOWN_MS);
  } catch (error) {
    attempt.failure = asFailure(error);
  }
  // After a refusal the dialog stays, with what was typed.
  if (question?.attempt === attempt && attempt.failure?.isOutcomeUnknown !== false) {
    question = undefined;
  }
  dispatchEvent(new Event("refresh"));
}

/** @type {(attempt: Attempt) => { tone: string, content: Child[] }} */
function progress({ change, wait, answer, failure }) {
  const say = words().change;
  /** @type {(word: string, text: string) => HTMLElement} */
  const headline = (word, text) => html("p", {}, html("strong", {}, word), " ", text);
  if (answer) {
    return { tone: "good", content: [headline(say.done, change.result(answer))] };
  }
  if (failure?.isOutcomeUnknown) {
    const check = html("a", { href: change.outcomeAddress }, say.check);
    return { tone: "warn", content: [headline(say.unknown, say.answerLost), check] };
  }
  if (failure) {
    return { tone: "bad", content: [headline(say.failed, say.nothingChanged), cause(failure)] };
  }
  if (wait.elapsed >= UNKNOWN_AFTER_MS) {
    return { tone: "warn busy", content: [headline(say.unknown, say.stillWaiting(seconds(wait.elapsed)))] };
  }
  return { tone: "plain busy", content: [headline(say.working, "")] };
}

/** The attempts that the dialog does not show. */
export function notices() {
  const notice = (/** @type {Attempt} */ attempt) => {
    const { tone, content } = progress(attempt);
    const dismiss = button(words().change.close, () => {
      attempts.delete(attempt);
      redraw();
    });
    const text = html("div", {}, html("h3", {}, attempt.change.title()), ...content);
    return html("div", { class: `notice ${tone}`, "data-key": attempt.id }, text, !isWaiting(attempt) && dismiss);
  };
  const shown = [...attempts].filter((attempt) => attempt !== question?.attempt);
  return html("div", { class: "notices", role: "status" }, ...shown.map(notice));
}

/** @type {(asked: Question, field: NonNullable<Change["field"]>) => HTMLElement} */
function typedField(asked, field) {
  const { body, hint } = field.read(asked.typed);
  const input = (/** @type {Event} */ event) => {
    asked.typed = /** @type {HTMLInputElement} */ (event.currentTarget).value.trim();
    redraw();
  };
  return html(
    "div",
    { class: "typed" },
    html("label", {}, field.label(), html("input", { input, readonly: isWaiting(asked.attempt), ...VERBATIM })),
    html("p", { class: !body && asked.wasSubmitted ? "hint bad" : "hint" }, hint),
  );
}

/**
 * The dialog can open with its button under the pointer, where the second half of a double click would confirm it.
 * @param {Event} event
 */
function ignoreSecondClick(event) {
  if (event instanceof MouseEvent && event.detail > 1) {
    event.preventDefault();
  }
}

/** @returns {Child} */
export function dialog() {
  if (!question) {
    return null;
  }
  const asked = question;
  const { change, attempt } = asked;
  const say = words().change;
  // The field for the token says itself what is wrong with it.
  const state = attempt && !attempt.failure?.needsToken && progress(attempt);
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit(asked, /** @type {HTMLFormElement} */ (event.currentTarget));
  };
  const form = html(
    "form",
    { submit: onSubmit },
    html("h2", { id: "question" }, change.title()),
    html("div", { class: "description" }, ...change.description()),
    change.field && typedField(asked, change.field),
    pulse.answer?.has_token !== false && !storedToken() && tokenField(),
    state && html("div", { class: `notice ${state.tone}`, role: "status" }, html("div", {}, ...state.content)),
    html(
      "footer",
      {},
      button(isWaiting(attempt) ? say.hide : say.back, closeDialog),
      html("button", { class: "primary", disabled: isWaiting(attempt), click: ignoreSecondClick }, change.confirm()),
    ),
  );
  return html("dialog", { "aria-labelledby": "question", close: closeDialog }, form);
}
