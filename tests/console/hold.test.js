import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

import { Broker, OUTPUT } from "./broker.js";

const original = new Broker();
await original.ready;
original.run("pause", "--level", "1");
original.run("send", "-t", "orders", "--level", "1", "--key", "in-doubt", "unpaid");
const broker = new Broker("", original);
await Promise.all([broker.ready, original.stop()]);
broker.run("resume", "--level", "1");
broker.run("send", "-t", "orders", "--delay", "1h", "--key", "certain", "new");

const browser = await chromium.launch({ executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim() });
after(() => browser.close().then(() => broker.stop()));

test("a hold has a banner in both languages, and all is not well until it ends", async () => {
  const page = await browser.newPage({ locale: "en-GB" });
  /** @type {string[]} */
  const faults = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(broker.url);

  const banner = page.locator(".card.hold");
  await banner.getByText("due and waiting: 1").waitFor();
  assert.match(
    await banner.innerText(),
    /on hold: restored backup.*Cause.*from \d{4}.* may be missing.*covers 1 pending message,.*Way out.*hold end/s,
  );
  assert.equal(await page.getByText("All is well").count(), 0);
  assert.equal(await page.getByText("Needs attention").count(), 1);
  await page.locator("tr", { hasText: /^On hold/ }).waitFor();
  await page.screenshot({ path: join(OUTPUT, "a-hold.png"), fullPage: true });

  await page.getByRole("button", { name: "中文" }).click();
  await banner.getByText("消息被扣留：从备份恢复").waitFor();
  assert.match(await banner.innerText(), /原因.*可能已丢失.*扣留涉及 1 条.*解决办法.*hold end/s);
  assert.equal(await page.getByText("一切正常").count(), 0);

  await banner.getByRole("link").click();
  await page.locator("tbody tr:only-child", { hasText: /扣留中.*in-doubt/ }).waitFor();

  broker.run("hold", "end", "--yes");
  await page.getByRole("link", { name: "总览" }).click();
  await page.locator(".pipeline").waitFor();
  assert.equal(await banner.count(), 0);
  assert.deepEqual(faults, []);
});
