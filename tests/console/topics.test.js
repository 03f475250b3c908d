// The overview, the topics with their brakes, the groups and the leases.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { english } from "../../shared/console/page/words/english.js";
import { pair } from "./broker.js";
import { CHINESE_PHONE, follow, photograph, press, see, signIn, visit } from "./browser.js";

const { leader: broker, standby } = await pair();
after(() => Promise.all([broker.stop(), standby.stop()]));

test("every verdict has its words", () => {
  const code = readFileSync(join(import.meta.dirname, "../../shared/diagnosis/why/verdict.rs"), "utf8");
  const kinds = code.match(/(?<=^ {4})[A-Z]\w+(?=,$)/gm)?.map((kind) => kind.replace(/\B[A-Z]/g, "_$&").toLowerCase());
  assert.deepEqual(Object.keys(english.verdicts), kinds);
});

visit("the overview follows the broker", {}, async (page) => {
  await page.goto(broker.url);
  await see(page, ".pipeline", "3/3 up");
  await see(page, "tr", `${standby.ip}:10911followeryes`);
  broker.run("send", "-t", "orders", "--level", "2", "soon");
  broker.run("send", "-t", "orders", "--delay", "3d", "later");
  await see(page, ".horizon h3", "Next month2");
  assert.deepEqual(await page.locator(".horizon h3 strong").allTextContents(), ["1", "1", "2"]);

  await signIn(page);
  await page.reload();
  await press(page.locator("tr", { hasText: "Level 2" }), "Pause");
  await press(page.getByRole("dialog"), "Pause");
  await see(page, ".finding", "Level 2 is paused");
  await follow(page, "Holds");
  await press(page.locator("tr", { hasText: "Level 2" }), "Resume");
  await press(page.getByRole("dialog"), "Resume");
  await see(page, ".empty", "Nothing is paused or throttled");
});

visit("a follower says that it is one, and passes a change on to its leader", {}, async (page) => {
  broker.run("send", "-t", "followed", "--level", "2", "one");
  await signIn(page);
  await page.goto(`${standby.url}#pending?topic=followed`);
  await see(page, ".banner", "This broker is a follower");
  await press(page, "Cancel");
  await press(page, "Cancel the message");
  await see(page, ".notices", "Done");
  assert.equal(broker.run("pending", "-t", "followed", "--count"), "0");
  await follow(page, "Overview");
  await see(page, "tr", `${broker.ip}:10911leaderyes`);
});

visit("a follower does not call a frozen leader well", {}, async (page) => {
  await broker.whileFrozen("ingest", async () => {
    await page.goto(standby.url);
    await see(page, ".finding", "The leader does not answer");
    await see(page, "tr", `${broker.ip}:10911absent`);
  });
  // The next test changes something, which a console refuses while ingest counts as stuck.
  while (!/^duemq_process_up\{process="ingest"\} 1/m.test(await broker.metrics())) await setTimeout(100);
});

visit("a topic shows its quotas, and is paused and throttled", {}, async (page) => {
  broker.run("topic", "create", "-t", "campaign", "--max-pending", "400", "--retention", "until-read");
  await signIn(page);
  await page.goto(`${broker.url}#topics?topic=CAMP`);
  const dialog = page.getByRole("dialog");
  await press(page, "Pause");
  await press(dialog, "Pause");
  await see(page, ".notices", /Pause the topic campaign.*It is paused/);
  broker.sendEach(Array.from({ length: 200 }, String), "-t", "campaign", "--level", "1");
  await see(page, "tr", /campaign.*paused.*200 kept back.*pending ≤ 400 50% used.*kept until read/);
  await photograph(page, "a paused topic");

  await press(page, "Throttle");
  await page.keyboard.type("5");
  await page.keyboard.press("Enter");
  await see(page, "tr", "at most 5 a second");
  await press(page, "Resume");
  await press(dialog, "Resume");
  await follow(page, "Overview");
  await see(page, ".figure", /^Released a second[1-9]/);
  await see(page, ".figure", "all kept back on purpose");
  await see(page, "tr", /Brake on campaign.*at most 5 a second/);
});

visit("a lease shows who has which message", {}, async (page) => {
  broker.run("send", "-t", "jobs", "--key", "job-1", "one");
  const received = await fetch(`http://${broker.ip}:8081/v1/topics/jobs/groups/workers/receive`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ wait: "10s" }),
  });
  assert.match(await received.text(), /job-1/);
  await page.goto(`${broker.url}#groups`);
  await follow(page, "1 leased");
  await see(page, "tbody tr:only-child", /workers.*jobs.*job-1.*leased.*\+00:00/);
  await photograph(page, "leases");
  await page.locator("a.id").click();
  await see(page, ".verdict", "It is leased to");
});

visit("every view fits a phone, and stays where it was scrolled to", CHINESE_PHONE, async (page) => {
  for (const view of ["topics", "groups", "leases", "holds", "overview"]) {
    await page.goto(`${broker.url}#${view}`);
    await see(page, ".freshness", "前更新");
    await photograph(page, `${view} on a phone`);
  }
  const lane = await page.locator("[data-key=lanes] tr[data-key=timer]").elementHandle();
  await lane.scrollIntoViewIfNeeded();
  await page.waitForResponse(/api\/overview/);
  await page.waitForResponse(/api\/pulse/);
  assert.ok(await lane.evaluate((row) => row.isConnected && row.getBoundingClientRect().top < innerHeight));
});
