// Chooses the page by the address, and keeps the live ones fresh.

import { causeOf } from "./api.js";
import { button, html } from "./dom.js";
import { groups } from "./groups.js";
import { overview } from "./overview.js";
import { pending, pendingForm } from "./pending.js";
import { topics, topicsForm } from "./topics.js";
import { why, whyForm } from "./why.js";
import { language, switchLanguage, words } from "./words.js";

/**
 * @typedef {object} Page
 * @property {keyof ReturnType<typeof words>["pages"]} name
 * @property {(query: URLSearchParams) => Promise<HTMLElement[]>} load
 * @property {(query: URLSearchParams) => HTMLElement} [form]
 * @property {number} [refreshMillis] A list whose rows have buttons stays still.
 */

/** @type {[Page, ...Page[]]} */
const PAGES = [
  { name: "overview", load: overview, refreshMillis: 2000 },
  { name: "pending", load: pending, form: pendingForm },
  { name: "why", load: why, form: whyForm },
  { name: "topics", load: topics, form: topicsForm, refreshMillis: 5000 },
  { name: "groups", load: groups },
];

const frame = html("div");

function show() {
  const [name, ...rest] = location.hash.slice(1).split("?");
  const [page, query] = [PAGES.find((page) => page.name === name) ?? PAGES[0], new URLSearchParams(rest.join("?"))];
  const links = PAGES.map((other) =>
    html("a", { href: `#${other.name}`, "aria-current": other === page && "page" }, words().pages[other.name]),
  );
  const translate = button(words().otherLanguage, () => {
    switchLanguage();
    show();
  });
  const brand = html("h1", {}, html("img", { src: "icon.svg", alt: "" }), "duemq");
  const [failure, content] = [html("p", { class: "failure", role: "alert" }), html("div", { class: "stack" })];
  document.documentElement.lang = language();
  frame.replaceChildren(
    html("header", { class: "top" }, html("div", {}, brand, html("nav", {}, ...links), translate)),
    html("main", { class: "stack" }, page.form?.(query), failure, content),
  );

  const load = async () => {
    try {
      const fresh = await page.load(query);
      // Drawing again would take away what the reader is about to copy.
      if (getSelection()?.isCollapsed !== false || !content.hasChildNodes()) {
        content.replaceChildren(...fresh);
      }
      failure.textContent = "";
    } catch (error) {
      failure.textContent = causeOf(error);
    }
  };
  const refresh = () => {
    if (content.isConnected) {
      void (document.hidden && content.hasChildNodes() ? Promise.resolve() : load()).then(
        () => page.refreshMillis && setTimeout(refresh, page.refreshMillis),
      );
    }
  };
  refresh();
}

document.body.append(frame);
addEventListener("hashchange", show);
show();
