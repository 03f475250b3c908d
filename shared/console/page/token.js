// The consoleToken, which is kept until the tab closes.

import { html } from "./dom.js";
import { words } from "./words.js";

let wasRefused = false;

export const storedToken = () => sessionStorage.getItem("token");

/** Forgets a token that the console has refused. */
export function forgetToken() {
  sessionStorage.removeItem("token");
  wasRefused = true;
}

/**
 * Keeps what was typed into the `tokenField` of a form, if that has one.
 * @param {HTMLFormElement} form
 */
export function takeToken(form) {
  const typed = new FormData(form).get("token");
  if (typeof typed !== "string" || !typed.trim()) {
    return;
  }
  // No token has other characters, and a header could not carry them.
  wasRefused = !/^[ -~]+$/.test(typed.trim());
  if (!wasRefused) {
    sessionStorage.setItem("token", typed.trim());
  }
}

export function tokenField() {
  const say = words().token;
  return html(
    "div",
    { class: "token" },
    html("label", {}, say.label, html("input", { name: "token", type: "password", autocomplete: "off" })),
    html("p", { class: wasRefused ? "hint bad" : "hint" }, wasRefused ? say.wrong : say.help),
  );
}
