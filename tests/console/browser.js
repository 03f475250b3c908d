// Chromium, and the steps that the tests of the page share.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

import { brokerAddress, OUTPUT, TOKEN } from "./broker.js";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */

export const CHINESE_PHONE = { locale: "zh-CN", timezoneId: "Asia/Shanghai", viewport: { width: 360, height: 740 } };

/** A name under which the browser reaches this file's first broker. */
export const HOST_NAME = "broker.test";

const browser = await chromium.launch({
  executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: [`--host-resolver-rules=MAP ${HOST_NAME} ${brokerAddress(0)}`, "--no-proxy-server"],
});
after(() => browser.close());

/**
 * A test with a page of its own. It also fails if the page throws, breaks its policy or asks another host.
 * @param {string} name
 * @param {BrowserContextOptions} options
 * @param {(page: Page) => Promise<void>} steps
 */
export function visit(name, options, steps) {
  test(name, async () => {
    const page = await browser.newPage({ locale: "en-GB", ...options });
    /** @type {string[]} */
    const faults = [];
    const origins = new Set();
    page.setDefaultTimeout(30_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /policy/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => origins.add(new URL(request.url()).origin));
    try {
      await steps(page);
    } finally {
      await photograph(page, name).finally(() => page.close());
    }
    assert.deepEqual(faults, []);
    assert.equal(origins.size, 1);
  });
}

/**
 * Takes a screenshot, and fails if any part of the page is beyond the window's sides.
 * @type {(page: Page, name: string) => Promise<void>}
 */
export async function photograph(page, name) {
  await page.screenshot({ path: join(OUTPUT, `${name.replace(/\W+/g, "-")}.png`), fullPage: true });
  const beyond = await page.evaluate(() =>
    [...document.querySelectorAll("body, button, td, p, a")]
      .filter((element) => element.checkVisibility() && element.getBoundingClientRect().right > innerWidth)
      .map((element) => element.outerHTML.slice(0, 200)),
  );
  assert.deepEqual(beyond, []);
}

/** @type {(within: Page | Locator, name: string) => Promise<void>} */
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

/** @type {(page: Page, name: string) => Promise<void>} */
export const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();

/**
 * Waits for an element that has the text.
 * @type {(page: Page, selector: string, hasText: string | RegExp) => Promise<void>}
 */
export const see = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** @type {(page: Page, word: string) => Promise<void>} */
export async function search(page, word) {
  await page.getByRole("searchbox").fill(word);
  await page.keyboard.press("Enter");
}

/**
 * Has the page know the token, as after an earlier change.
 * @param {Page} page
 */
export async function signIn(page) {
  await page.addInitScript((token) => {
    sessionStorage.setItem("token", token);
  }, TOKEN);
}
