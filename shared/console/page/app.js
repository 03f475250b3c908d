// Chooses the view by the address, and draws the whole page from what is known, once a second and at each change.

import { closeDialog, dialog, notices } from "./changes.js";
import { html, patchChildren, redraw } from "./dom.js";
import { filterForm, VERBATIM } from "./lists.js";
import { Poll } from "./poll.js";
import { freshness, isCurrent, isSilent, pulse, troubles, warning } from "./status.js";
import { takeToken, tokenField } from "./token.js";
import { deadLetters } from "./views/dead-letters.js";
import { groups } from "./views/groups.js";
import { holds } from "./views/holds.js";
import { leases } from "./views/leases.js";
import { overview } from "./views/overview.js";
import { pending } from "./views/pending.js";
import { search } from "./views/search.js";
import { topics } from "./views/topics.js";
import { button, cause } from "./widgets.js";
import { language, switchLanguage, words } from "./words.js";

/** @import { Answers } from "./api.js" */
/** @import { Child } from "./dom.js" */

/**
 * A view asks for its data with `watch`, and draws it from that alone. The page shows the age of what it watches first.
 * @typedef {<Name extends keyof Answers>(name: Name, query: Record<string, string>) => Poll<Name>} Watch
 * @typedef {{ form?: () => Child, content: () => Child[] | undefined }} OpenView
 * @typedef {(query: URLSearchParams, watch: Watch) => OpenView} View
 */

const VIEW_TIMEOUT_MS = 60_000;
const VIEWS = { overview, pending, topics, groups, leases, holds, search, "dead-letters": deadLetters };
const TABS = /** @type {const} */ (["overview", "pending", "topics", "groups", "leases", "holds"]);

/** Opens the view at the present address. It starts with no data, so nothing of the last one can be taken for it. */
function openView() {
  const [wanted = "", ...rest] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, wanted) ? /** @type {keyof typeof VIEWS} */ (wanted) : "overview";
  const query = new URLSearchParams(rest.join("?"));
  /** @type {Poll<keyof Answers>[]} */
  const polls = [];
  /** @type {Watch} */
  const watch = (name, query) => {
    const poll = new Poll(name, query, VIEW_TIMEOUT_MS);
    polls.push(poll);
    return poll;
  };
  return { name, query, polls, ...VIEWS[name](query, watch) };
}

let view = openView();
let wasSilent = false;

function navigate() {
  for (const poll of view.polls) {
    poll.stop();
  }
  view = openView();
  // The dialog asks about something in the view that was left. Closing it draws the page.
  closeDialog();
  for (const form of document.querySelectorAll("form")) {
    form.reset();
  }
  scrollTo(0, 0);
}

function refresh() {
  for (const poll of [pulse, ...view.polls]) {
    poll.restart();
  }
  draw();
}

function header() {
  const say = words();
  const currentTab = view.name === "dead-letters" ? "groups" : view.name;
  const tabs = TABS.map((name) =>
    html("a", { href: `#${name}`, "aria-current": name === currentTab && "page" }, say.tabs[name]),
  );
  const value = view.name === "search" ? (view.query.get("q") ?? "") : "";
  const labels = { placeholder: say.search.label, "aria-label": say.search.label };
  const searchBox = html("input", { name: "q", type: "search", value, ...labels, ...VERBATIM });
  const translate = button(say.otherLanguage, () => {
    switchLanguage();
    redraw();
  });
  const brand = html("h1", {}, html("img", { src: "icon.svg", alt: "" }), "duemq");
  const searchForm = filterForm("search", say.search.button, searchBox);
  return html("header", { class: "top" }, html("div", {}, brand, html("nav", {}, ...tabs), searchForm, translate));
}

/** @param {import("./api.js").Failure} refusal */
function signInForm(refusal) {
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    takeToken(/** @type {HTMLFormElement} */ (event.currentTarget));
    refresh();
  };
  const send = html("button", { class: "primary" }, words().token.signIn);
  return html("form", { class: "sign-in card", submit }, cause(refusal), tokenField(), send);
}

/** @returns {Child[]} */
function main() {
  if (pulse.failure?.needsToken) {
    return [signInForm(pulse.failure)];
  }
  const [poll] = view.polls;
  // Data that is out of date is greyed, and its buttons do nothing.
  const disabled = poll !== undefined && !isCurrent(poll);
  const content = html("fieldset", { class: "content stack", disabled }, ...(view.content() ?? []));
  return [warning(poll), ...troubles(view.name), view.form?.(), content];
}

function draw() {
  // The view's own request may be caught in a connection that has died.
  if (wasSilent && !isSilent()) {
    for (const poll of view.polls) {
      poll.restart();
    }
  }
  wasSilent = isSilent();

  const broker = pulse.answer?.broker;
  document.documentElement.lang = language();
  document.title = [wasSilent && words().status.silent, broker, "duemq"].filter(Boolean).join(" · ");
  const statusBar = html(
    "div",
    {},
    html("strong", {}, broker && words().status.broker(broker)),
    freshness(view.polls[0]),
  );
  const page = html(
    "body",
    {},
    header(),
    html("div", { class: "status" }, statusBar),
    html("main", { class: "stack" }, ...main()),
    notices(),
    dialog(),
  );
  patchChildren(document.body, [...page.childNodes]);
  const unopened = document.querySelector("dialog:not([open])");
  if (unopened instanceof HTMLDialogElement) {
    unopened.showModal();
  }
}

addEventListener("hashchange", navigate);
addEventListener("redraw", draw);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) {
    refresh();
  }
});
setInterval(draw, 1000);
draw();
