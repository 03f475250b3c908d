import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

import { OUTPUT, pair, TOKEN } from "./broker.js";

/** @import { Page } from "playwright-core" */

const TRAP = `<img/src=x/onerror=document.title='trapped'>`;

const { leader: broker, standby } = await pair();
const browser = await chromium.launch({ executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim() });
after(() => browser.close().then(() => Promise.all([broker.stop(), standby.stop()])));

/**
 * Fails if the page throws, breaks its policy, asks any other host, or is wider than its window.
 * @param {string} name
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {(page: Page) => Promise<void>} steps
 */
function visit(name, options, steps) {
  test(name, async () => {
    const page = await browser.newPage({ locale: "en-GB", ...options });
    /** @type {string[]} */
    const faults = [];
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /policy/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(broker.url) || faults.push(request.url()));
    await steps(page);
    await page.screenshot({ path: join(OUTPUT, `${name.replaceAll(" ", "-")}.png`), fullPage: true });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    assert.deepEqual(faults, []);
    await page.close();
  });
}

/** @type {(page: Page, name: string) => Promise<void>} */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

visit("the overview follows the broker", {}, async (page) => {
  await page.goto(broker.url);
  await page.locator(".pipeline", { hasText: "19/19 up" }).waitFor();
  await page.locator("tr", { hasText: new RegExp(`${standby.ip}:10911followeryes`) }).waitFor();
  broker.run("send", "-t", "orders", "--level", "16", "soon");
  broker.run("send", "-t", "orders", "--delay", "3d", "later");
  await page.locator(".horizon h3", { hasText: "Next month2" }).waitFor();
  assert.deepEqual(await page.locator(".horizon h3 strong").allTextContents(), ["1", "1", "2"]);

  const scheduler = broker.pid("scheduler@1");
  process.kill(scheduler, "SIGSTOP");
  broker.run("send", "-t", "orders", "--level", "1", "late");
  await page
    .locator(".finding", { hasText: `kill -KILL ${String(scheduler)}` })
    .first()
    .waitFor();
  await page.locator("tr", { hasText: /Level 1.*stuck.*oldest by/ }).waitFor();
  process.kill(scheduler, "SIGCONT");
  await page.locator("tr", { hasText: /Level 11sup0.*\d s/ }).waitFor();
});

visit("a pending message is found, moved and cancelled with the token", {}, async (page) => {
  broker.run("send", "-t", "shop", "--delay", "5h", "--key", "order-1", "one");
  broker.run("send", "-t", "shop", "--delay", "5h", "--key", "order-2", "two");
  await page.goto(`${broker.url}#pending`);
  await page.getByLabel("Topic").fill("shop");
  await page.getByLabel("Key").fill(" order-2 ");
  await press(page, "Search");
  await page.locator("tbody tr:only-child", { hasText: "order-2" }).waitFor();

  await press(page, "Reschedule");
  await page.getByRole("textbox", { name: "Reschedule" }).fill("9h");
  await press(page, "Go on");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("That is not the consoleToken").waitFor();
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await page.locator("tr", { hasText: "+9 h" }).waitFor();

  await press(page, "Cancel");
  await press(page, "Back");
  assert.equal(broker.run("pending", "-t", "shop", "--count"), "2");
  await page.locator("a.id").click();
  await page.locator(".verdict", { hasText: "It was rescheduled" }).waitFor();
  await press(page, "Cancel");
  await press(page, "Go on");
  await page.locator(".verdict", { hasText: "will never arrive" }).waitFor();
  assert.equal(broker.run("pending", "-t", "shop", "--count"), "1");
});

visit("every time is in the browser's zone, and says so", { timezoneId: "America/St_Johns" }, async (page) => {
  const day = `${String(new Date().getFullYear() + 2)}-01-31`;
  const due = `${day} 06:00:00`;
  broker.run("send", "-t", "zones", "--at", `${day}T09:30Z`, "--key", "order-4", "four");
  await page.goto(`${broker.url}#pending?topic=zones`);
  await page.getByText(`${due}-03:30`).waitFor();
  await page.locator("a.id").click();
  await page.locator(".verdict", { hasText: `It waits until ${due}.000-03:30` }).waitFor();
  assert.match(await page.locator(".timeline time").innerText(), /\.\d{3}-0[23]:30$/);
  await press(page, "中文");
  await page.locator(".timeline", { hasText: `到期时间 ${due}.000-03:30` }).waitFor();
  assert.equal(broker.run("pending", "-t", "zones", "--due-before", `${due}-03:30`, "--count"), "0");
  assert.equal(broker.run("pending", "-t", "zones", "--due-before", `${due}.001-03:30`, "--count"), "1");
  await page.getByRole("link", { name: "总览" }).click();
  await page.locator(".marks").first().waitFor();
  const marks = await page.locator(".marks span").allTextContents();
  assert.deepEqual(
    marks.filter((mark) => /\d/.test(mark) && !/-0[23]:30$/.test(mark)),
    [],
  );
});

visit("a dead letter is replayed", { colorScheme: "dark" }, async (page) => {
  broker.run("send", "-t", "%DLQ%closers", "--key", "order-3", "three");
  await page.goto(`${broker.url}#groups`);
  await page.locator("tr", { hasText: "closers" }).getByRole("link").click();
  await press(page, "Replay");
  await press(page, "Go on");
  await page.getByLabel("Token").fill(TOKEN);
  await press(page, "Go on");
  await page.getByText("The group has no dead letters.").waitFor();
  assert.match(broker.run("consume", "-t", "%RETRY%closers", "--count", "1"), /three/);
});

visit("the topics show their accounts and quotas", {}, async (page) => {
  broker.run("topic", "create", "-t", "campaign", "--max-pending", "2", "--retention", "until-read");
  broker.run("send", "-t", "campaign", "--delay", "3d", "one");
  broker.run("send", "-t", "campaign", "--delay", "4d", "two");
  await page.goto(`${broker.url}#topics`);
  const row = page.locator("tr", { hasText: /campaign.*pending ≤ 2.*kept until read/ });
  assert.equal(await row.getByRole("link").textContent(), "2");
  await page.getByRole("textbox").fill("no such name");
  await press(page, "Find");
  await page.getByText("No topic matches.").waitFor();
  await page.goBack();
  await row.waitFor();
});

visit("bodies, keys and tags stay text", {}, async (page) => {
  broker.run("send", "-t", "traps", "--level", "18", "--key", TRAP, "--tag", TRAP, TRAP);
  broker.run("send", "-t", "%DLQ%traps", "--key", TRAP, TRAP);
  const key = encodeURIComponent(TRAP);
  for (const [address, times] of /** @type {const} */ ([
    ["pending?topic=traps", 2],
    ["groups?group=traps", 2],
    [`why?topic=traps&key=${key}`, 3],
  ])) {
    await page.goto(`${broker.url}#${address}`);
    await page
      .getByText(TRAP)
      .nth(times - 1)
      .waitFor();
    assert.equal(await page.locator("main img").count(), 0);
  }
  await page.goto(`${broker.url}#pending?topic=${key}`);
  await page.getByRole("alert").getByText(TRAP).waitFor();
  assert.notEqual(await page.title(), "trapped");
});

visit("it speaks Chinese, on a phone", { locale: "zh-CN", viewport: { width: 390, height: 800 } }, async (page) => {
  await page.goto(`${broker.url}#why?id=unknown`);
  await page.getByText("从未存储过它").waitFor();
  await press(page, "English");
  await page.getByText("has never stored it").waitFor();
  await press(page, "中文");
  await page.getByRole("link", { name: "总览" }).click();
  await page.getByText("流水线").waitFor();
});
