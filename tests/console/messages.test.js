// Finding messages, and changing them.

import assert from "node:assert/strict";
import { after } from "node:test";

import { Broker, TOKEN } from "./broker.js";
import { CHINESE_PHONE, follow, HOST_NAME, photograph, press, search, see, signIn, visit } from "./browser.js";

const TRAP = `<img/src=x/onerror=document.title='trapped'>`;
const DAY = `${String(new Date().getFullYear() + 1)}-01-31`;

const broker = new Broker("messageDelayLevel=1s 1h");
await broker.ready;
after(() => broker.stop());

/** @type {(count: number) => string[]} */
const numbered = (count) => Array.from({ length: count }, (_, number) => `number-${String(number + 1)}.`);

visit("one box finds a key in any topic or an id, and only that message can be changed", {}, async (page) => {
  broker.run("send", "-t", "shop", "--delay", "5h", "--key", "order-1", "first");
  broker.run("send", "-t", "mail", "--delay", "5h", "--key", "order-2", "second");
  await page.goto(broker.url);
  await search(page, " order-1 ");
  await see(page, ".card", /shop.*first.*It waits until/);
  const id = await page.locator("h2 .id").innerText();

  // Nothing of the first message is left while the second is looked for.
  await broker.whileFrozen("console", async () => {
    await search(page, "order-2");
    assert.equal(await page.locator("main .card").count(), 0);
  });
  await press(page, "Cancel");
  await see(page, "dialog", /Cancel order-2.*mail/);
  await press(page, "Back");
  await press(page, "Cancel");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await see(page, "dialog", "That is not the consoleToken");
  assert.equal(broker.run("pending", "-t", "mail", "--count"), "1");
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await see(page, ".notices", /Cancel order-2.*Done/);
  await see(page, ".verdict", "will never arrive");
  assert.equal(broker.run("pending", "-t", "mail", "--count"), "0");

  await search(page, id);
  await see(page, ".card", /shop.*first.*It waits until/);
  await search(page, "order-3");
  await see(page, ".card", /No message found.*never stored/);
});

visit("a message is rescheduled by a delay or a time, in one zone", { timezoneId: "Asia/Shanghai" }, async (page) => {
  broker.run("send", "-t", "zones", "--at", `${DAY}T01:30Z`, "--key", "order-4", "four");
  await signIn(page);
  await page.goto(`${broker.url}#pending?topic=zones`);
  await see(page, "td", `${DAY} 09:30:00+08:00`);
  await page.locator("a.id").click();
  await see(page, "dd", new URL(page.url()).hash.replace("#search?q=", ""));
  await see(page, ".verdict", `It waits until ${DAY} 09:30:00.000+08:00`);
  assert.match(await page.locator(".timeline time").innerText(), /\+08:00$/);

  await press(page, "Reschedule");
  await page.keyboard.type("2h");
  await see(page, ".hint", /It will be due at .*\+08:00, in 2 h/);
  await page.keyboard.press("Enter");
  await see(page, ".notices", /Reschedule order-4.*It is now due at .*\+08:00/);
  await see(page, "dd", "in 2 h");

  await press(page, "Reschedule");
  for (const [typed, complaint] of /** @type {const} */ ([
    ["soon", "Write a delay from now"],
    ["2001-01-01 09:30", "has passed"],
    ["2031-02-30 09:30", "a time in your browser's zone"],
  ])) {
    await page.getByLabel("New due time").fill(typed);
    await page.keyboard.press("Enter");
    await see(page, "dialog .hint.bad", complaint);
  }
  await page.getByLabel("New due time").fill(`${DAY} 18:00`);
  await photograph(page, "rescheduling");
  await page.keyboard.press("Enter");
  await see(page, "dd", `${DAY} 18:00:00+08:00`);
  assert.match(broker.run("pending", "-t", "zones", "--json"), new RegExp(String(Date.parse(`${DAY}T10:00Z`))));

  await follow(page, "Overview");
  await page.locator(".horizon .marks").first().waitFor();
  for (const mark of await page.locator(".marks span").allTextContents()) {
    assert.match(mark, /\+08:00$/);
  }
});

visit(
  "the lists page, and a dead letter beyond the first hundred is replayed",
  { colorScheme: "dark" },
  async (page) => {
    broker.sendEach(numbered(60), "-t", "many", "--level", "2", "--key", "shared");
    broker.sendEach(numbered(120), "-t", "%DLQ%closers");
    broker.run("send", "-t", "%DLQ%closers", "--key", "order-5", "five");
    await signIn(page);
    await page.goto(`${broker.url}#pending`);
    await page.getByLabel("Topic").fill("MAN");
    await page.locator("option[value=many]").waitFor({ state: "attached" });
    await page.getByLabel("Topic").fill("many");
    await press(page, "Filter");
    await follow(page, "Next");
    await see(page, ".pager", "Page 2");
    assert.equal(await page.locator("tbody tr").count(), 10);

    await search(page, "shared");
    await see(page, "dd", "number-60.");
    await follow(page, "Next");
    await see(page, "dd", "number-50.");

    await search(page, "x".repeat(17_000));
    await see(page, "[role=alert]", "too long");

    await follow(page, "Groups");
    await follow(page, "121");
    await follow(page, "Next");
    await follow(page, "Next");
    await press(page.locator("tr", { hasText: "number-120." }), "Replay");
    await see(page, "dialog h2", "(closers)");
    await press(page.getByRole("dialog"), "Replay");
    await see(page, ".card header", "120 in all");
    await follow(page, "Previous");
    await see(page, "tr", "number-51.");

    await page.getByLabel("Id or key of a dead letter").fill("order-5");
    await press(page, "Filter");
    await see(page, "tbody tr:only-child", "five");
    await follow(page, "Groups");
    await see(page, "tr", /closers.*retries and replays: 1/);
    assert.match(broker.run("consume", "-t", "%RETRY%closers", "--count", "1"), /number-120/);
  },
);

visit(
  "only a click of its own confirms a dialog, in its own view",
  { timezoneId: "America/New_York" },
  async (page) => {
    broker.run("send", "-t", "left", "--level", "2", "--key", "twin", "one");
    broker.run("send", "-t", "right", "--level", "2", "--key", "twin", "two");
    await signIn(page);
    await page.goto(`${broker.url}#pending?topic=left`);
    await search(page, "twin");
    await press(page.locator(".card", { hasText: "right" }), "Cancel");
    await see(page, "dialog h2", "Cancel twin (right)");
    await page.getByRole("button", { name: "Cancel the message" }).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    assert.equal(await page.locator(".notice").count(), 0);

    await page.goBack();
    await see(page, "td", "left");
    assert.equal(await page.getByRole("dialog").count(), 0);

    await press(page, "Reschedule");
    await page.getByLabel("New due time").fill("2027-03-14 02:30");
    await see(page, ".hint", "skips that time");
  },
);

visit("bodies, keys and tags stay text", {}, async (page) => {
  broker.run("send", "-t", "traps", "--level", "2", "--key", TRAP, "--tag", TRAP, TRAP);
  broker.run("send", "-t", "%DLQ%traps", "--key", TRAP, TRAP);
  const key = encodeURIComponent(TRAP);
  for (const [address, times] of /** @type {const} */ ([
    ["pending?topic=traps", 2],
    ["dead-letters?group=traps", 2],
    [`search?q=${key}`, 6],
    [`pending?topic=${key}`, 1],
  ])) {
    await page.goto(`${broker.url}#${address}`);
    await page
      .getByText(TRAP)
      .nth(times - 1)
      .waitFor();
    assert.equal(await page.locator("main img").count(), 0);
  }
  assert.notEqual(await page.title(), "trapped");
});

visit("it speaks Chinese on a phone, errors included, and keeps what was typed", CHINESE_PHONE, async (page) => {
  const longKey = `${"tenant-0001/region-east/".repeat(4)}order-`;
  broker.run("send", "-t", "phones", "--level", "2", "--key", `${longKey}6`, "six");
  broker.run("send", "-t", "phones", "--level", "2", "--key", `${longKey}7`, "seven");
  await signIn(page);
  await page.goto(`${broker.url}#pending?topic=missing`);
  await see(page, "[role=alert]", '主题 "missing" 不存在');
  await page.getByLabel("主题").fill("phones");
  await page.getByRole("searchbox").fill("half typed");
  await press(page, "English");
  await see(page, "[role=alert]", 'the topic "missing" does not exist');
  await press(page, "中文");
  await page.getByRole("searchbox").press("Enter");
  await see(page, "[role=alert]", "ID 或 key 不能含有空格");

  await page.goto(`${broker.url}#pending?topic=phones`);
  await see(page, "td", `${longKey}7`);
  assert.ok(
    await page.locator("td.text").evaluateAll((cells) => cells.every((td) => td.scrollWidth <= td.clientWidth)),
  );
  await photograph(page, "long keys on a phone");
  await press(page.locator("tr", { hasText: `${longKey}7` }), "取消");
  broker.run("cancel", "-t", "phones", "--key", `${longKey}7`);
  await press(page, "取消这条消息");
  await see(page, "dialog .notice", "失败。 没有做任何更改。它已经被取消了。");
  await photograph(page, "a refusal on a phone");
  await press(page, "返回");
  broker.run("send", "-t", `%DLQ%${"g".repeat(100)}`, "--key", `${longKey}6`, "in a group with a long name");
  await search(page, `${longKey}6`);
  await see(page, ".verdict .badge", "等待到期");
});

visit("a visit under the host's name asks for the token first", {}, async (page) => {
  await page.goto(`http://${HOST_NAME}:5557/`);
  await see(page, ".sign-in", "needs the consoleToken");
  await page.getByLabel("Token").fill(TOKEN);
  await press(page, "Sign in");
  await see(page, ".card", "Pipeline");
});
