// What the page says while processes are frozen or killed.

import assert from "node:assert/strict";
import { after } from "node:test";

import { Broker } from "./broker.js";
import { CHINESE_PHONE, follow, photograph, press, see, signIn, visit } from "./browser.js";
import { openTunnel } from "./tunnel.js";

const broker = new Broker("messageDelayLevel=1s 1h\nwatchdogSeconds=600");
await broker.ready;
after(() => broker.stop());

visit("a frozen scheduler shows while text is selected, and the selection stays", {}, async (page) => {
  broker.run("send", "-t", "%DLQ%closers", "dead");
  await page.goto(broker.url);
  await page.locator(".command", { hasText: "dlq list" }).click();
  await broker.whileFrozen("scheduler@1", async (pid) => {
    broker.run("send", "-t", "orders", "--level", "1", "late");
    await see(page, ".finding", `kill -KILL ${String(pid)}`);
    await see(page, "tr", /Level 1.*stuck.*oldest by/);
    assert.match(await page.evaluate(() => String(getSelection())), /dlq list -g closers$/);
    await photograph(page, "a frozen scheduler");
    await follow(page, "Topics");
    await see(page, ".banner", "Not every process is up: scheduler@1 stuck");
  });
  broker.run("dlq", "purge", "-g", "closers", "--yes");
});

visit("a frozen console is not called well, and a killed one comes back", {}, async (page) => {
  // The doctor may have something to say about this host, such as its disk.
  const isJudged = /^Pipeline(All is well|Needs attention)/;
  await page.goto(broker.url);
  await see(page, ".card", isJudged);
  await see(page, ".freshness", /^Updated \d s ago$/);
  await broker.whileFrozen("console", async (_pid, kill) => {
    await see(page, ".freshness", /^No answer: data from \d+ s ago$/);
    await see(page, "[role=alert]", /The console does not answer.*What is shown is from .*\d\+00:00/);
    assert.equal(await page.locator("[data-key=pipeline] > header .badge").innerText(), "not known");
    assert.match(await page.title(), /^No answer/);
    await photograph(page, "a frozen console");
    kill();
  });
  await see(page, ".card", isJudged);
});

visit("a list behind a stalled tunnel says so, offers no change, and recovers", CHINESE_PHONE, async (page) => {
  const tunnel = await openTunnel(broker.ip);
  after(tunnel.close);
  broker.run("send", "-t", "tunnelled", "--level", "2", "--key", "before", "one");
  await page.goto(`${tunnel.url}#pending?topic=tunnelled`);
  await see(page, "tr", "before");
  tunnel.isStalled = true;
  await see(page, ".freshness", "没有响应");
  assert.ok(await page.getByRole("button", { name: "取消" }).isDisabled());
  await photograph(page, "a stalled tunnel");
  broker.run("send", "-t", "tunnelled", "--level", "2", "--key", "meanwhile", "two");
  tunnel.isStalled = false;
  await see(page, "tr", "meanwhile");
  await see(page, ".freshness", "前更新");
});

/** @type {(page: import("playwright-core").Page, key: string) => Promise<void>} */
async function openCancelDialog(page, key) {
  broker.run("send", "-t", "frozen", "--level", "2", "--key", key, "one");
  await signIn(page);
  await page.goto(`${broker.url}#search?q=${key}`);
  await press(page, "Cancel");
  await see(page, "dialog", `Cancel ${key}`);
}

visit("a cancel that a frozen ingest has not answered is not known yet, and then done", {}, async (page) => {
  await openCancelDialog(page, "order-1");
  await broker.whileFrozen("ingest", async () => {
    await press(page, "Cancel the message");
    await see(page, "dialog .notice", "Working…");
    await see(page, "dialog .notice", /Not known yet.*It may still take effect/);
    await photograph(page, "a cancel that waits");
    await press(page, "Hide");
    await see(page, ".notices", /Cancel order-1.*Not known yet/);

    // Once ingest is known to be stuck, a change is not sent at all.
    await see(page, ".banner", "ingest stuck");
    await follow(page, "Topics");
    await press(page.locator("tr", { hasText: "frozen" }), "Pause");
    await press(page.getByRole("dialog"), "Pause");
    await see(page, "dialog .notice", /Failed. Nothing was changed.*ingest is stuck/);
    await press(page, "Back");
  });
  await see(page, ".notices", /Cancel order-1.*Done/);
  assert.equal(broker.run("pending", "-t", "frozen", "--count"), "0");
  assert.doesNotMatch(broker.run("levels"), /frozen/);
});

visit("a cancel whose answer is lost with the console is not called failed", {}, async (page) => {
  await openCancelDialog(page, "order-2");
  await broker.whileFrozen("ingest", async () => {
    await press(page, "Cancel the message");
    await see(page, "dialog .notice", "Not known yet");
    process.kill(broker.pid("console"), "SIGKILL");
    await see(page, ".notices", /Cancel order-2.*Not known yet.*may have taken effect/);
  });
  await follow(page, "See how it stands");
  await see(page, ".verdict", "will never arrive");
});
