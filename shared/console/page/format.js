// How the page writes and reads numbers and times. Every time is in the browser's zone, and ends with its UTC offset.

import { language, words } from "./words.js";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** @type {(value: number) => string} */
export const count = (value) => value.toLocaleString(language(), { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @type {(value: number) => string} */
export const shortCount = (value) => value.toLocaleString(language(), { notation: "compact" });

/** @type {(value: number | null | undefined, format: (value: number) => string) => string} */
export const ifKnown = (value, format) => (typeof value === "number" ? format(value) : "–");

/**
 * @param {number} value
 * @param {[size: number, name: string][]} units From the largest.
 */
function inUnits(value, units) {
  const [size, name] = units.find(([size]) => value >= size) ?? units.at(-1) ?? [1, ""];
  const maximumSignificantDigits = value < 100 * size ? 2 : 4;
  return `${(value / size).toLocaleString(language(), { maximumSignificantDigits })} ${name}`;
}

/** @type {(millis: number) => string} */
export function span(millis) {
  const { day, hour, minute, second, millisecond } = words().units;
  return inUnits(millis < 100 ? millis : Math.round(millis), [
    [DAY, day],
    [HOUR, hour],
    [MINUTE, minute],
    [SECOND, second],
    [1, millisecond],
  ]);
}

/**
 * An age that is counted while the reader watches.
 * @type {(millis: number) => string}
 */
export const seconds = (millis) =>
  millis < 100 * SECOND ? `${count(Math.floor(millis / SECOND))} ${words().units.second}` : span(millis);

/** @type {(size: number) => string} */
export const bytes = (size) =>
  inUnits(size, [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ]);

/** Which characters of 2030-01-31 09:30:00.000 each form of a time has. */
const TIME_FORMS = /** @type {const} */ ({
  millisecond: [0, 23],
  second: [0, 19],
  minute: [0, 16],
  dayAndMinute: [5, 16],
  clock: [11, 19],
  clockMinute: [11, 16],
});

/** @type {(millis: number, form?: keyof typeof TIME_FORMS) => string} */
export function time(millis, form = "second") {
  const minutesEast = -new Date(millis).getTimezoneOffset();
  const local = new Date(millis + minutesEast * MINUTE).toISOString().replace("T", " ");
  const offset = new Date(Math.abs(minutesEast) * MINUTE).toISOString().slice(11, 16);
  return `${local.slice(...TIME_FORMS[form])}${minutesEast < 0 ? "-" : "+"}${offset}`;
}

/** A user's text in quotes, which stays as it is, or a time as the broker writes it. */
const QUOTE_OR_TIME = /"(?:[^"\\]|\\.)*"|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d/g;

/**
 * The broker's sentence in the page's language, with its times in the browser's zone like all others.
 * @type {(sentence: import("./api.js").LocalizedText) => string}
 */
export const said = ({ text, text_zh }) =>
  (language() === "en" ? text : text_zh).replace(QUOTE_OR_TIME, (found) => {
    const millis = found.startsWith('"') ? NaN : Date.parse(found.replace(" ", "T"));
    return Number.isNaN(millis) ? found : time(millis, "millisecond");
  });

/**
 * Reads a delay such as 1h30m as milliseconds. Each unit comes once, the largest first.
 * @type {(text: string) => number | undefined}
 */
export function parseDelay(text) {
  const match = /^(?:(\d+)d)? *(?:(\d+)h)? *(?:(\d+)m(?!s))? *(?:(\d+)s)? *(?:(\d+)ms)?$/.exec(text);
  const units = [DAY, HOUR, MINUTE, SECOND, 1];
  return text && match ? units.reduce((sum, unit, place) => sum + unit * Number(match[place + 1] ?? 0), 0) : undefined;
}

/**
 * Reads a time such as 2030-01-31 09:30, which is in the browser's zone unless it has an offset.
 * @type {(text: string) => number | undefined}
 */
export function parseClockTime(text) {
  const match = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d(?:\.\d{3})?)? ?(Z|[+-]\d\d:\d\d)?$/.exec(text);
  if (!match) {
    return undefined;
  }
  const [, day = "", clock = "", rest = "", offset = ""] = match;
  const millis = Date.parse(`${day}T${clock}${rest}${offset}`);
  if (Number.isNaN(millis)) {
    return undefined;
  }
  // Browsers move 30 February, and an hour that summer time skips, to another time.
  const readBack = offset ? new Date(`${day}T${clock}Z`).toISOString().replace("T", " ") : time(millis);
  return readBack.startsWith(`${day} ${clock}`) ? millis : undefined;
}
