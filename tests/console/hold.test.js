import assert from "node:assert/strict";
import { after } from "node:test";

import { Broker } from "./broker.js";
import { follow, photograph, press, see, visit } from "./browser.js";

const LEVELS = "messageDelayLevel=1s";
const original = new Broker(LEVELS);
await original.ready;
original.run("pause", "--level", "1");
original.run("send", "-t", "orders", "--level", "1", "--key", "in-doubt", "unpaid");
const broker = new Broker(LEVELS, original);
await Promise.all([broker.ready, original.stop()]);
broker.run("resume", "--level", "1");
broker.run("send", "-t", "orders", "--delay", "1h", "--key", "certain", "new");

after(() => broker.stop());

visit("a hold has a banner in both languages, and all is not well until it ends", {}, async (page) => {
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
  await photograph(page, "a hold");

  await press(page, "中文");
  await banner.getByText("消息被扣留：从备份恢复").waitFor();
  assert.match(await banner.innerText(), /原因.*可能已丢失.*扣留涉及 1 条.*解决办法.*hold end/s);
  assert.equal(await page.getByText("一切正常").count(), 0);

  await banner.getByRole("link").click();
  await page.locator("tbody tr:only-child", { hasText: /扣留中.*in-doubt/ }).waitFor();

  await follow(page, "消息被扣留：从备份恢复");
  await banner.getByText("解决办法").waitFor();
  broker.run("hold", "end", "--yes");
  await see(page, ".empty", "当前没有扣留");
});
