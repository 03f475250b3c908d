// RocketMQ 5's SDK for Node.js. Stopping a client waits for its receive, so they all end with the process.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { suite, test } from "node:test";
import { ConsumeResult, Producer, PushConsumer, SimpleConsumer } from "rocketmq-client-nodejs";
import protocol from "rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js";

import { DUEMQ, consumeTimeouts, sendTimeout } from "./example.js";

// Only a broken broker gets near this.
const GENEROUS_MS = 90_000;
const HOUR_MS = 3_600_000;

/**
 * @template {{ startup(): Promise<void> }} Client
 * @param {Client} client
 */
async function started(client) {
  await client.startup();
  return client;
}

/**
 * The options of a consumer whose group is named after its topic.
 * @param {string} topic
 */
function subscribed(topic) {
  return { ...DUEMQ, consumerGroup: topic, subscriptions: new Map([[topic, "*"]]) };
}

/** @param {SimpleConsumer} consumer */
async function receiveOne(consumer) {
  for (;;) {
    const [first, ...others] = await consumer.receive(32, HOUR_MS);
    assert.deepEqual(others, []);
    if (first) return first;
  }
}

suite("the SDK", { concurrency: true, timeout: GENEROUS_MS }, () => {
  test("the example closes the order", async () => {
    const orders = new EventEmitter();
    const closed = once(orders, "closed");
    await consumeTimeouts((order) => orders.emit("closed", order));
    await sendTimeout("order-42", new Date(Date.now() + 1000));
    assert.deepEqual(await closed, ["order-42"]);
  });

  test("a delayed message arrives whole, and returns until it is acknowledged", async () => {
    const topic = "delayed";
    const producer = await started(new Producer(DUEMQ));
    const consumer = await started(new SimpleConsumer(subscribed(topic)));
    const sent = {
      topic,
      body: Buffer.from("订单"),
      tag: "paid",
      keys: ["a", "b"],
      properties: new Map([["colour", "red"]]),
    };
    const due = new Date(Date.now() + 2000);
    const receipt = await producer.send({ ...sent, deliveryTimestamp: due });

    const got = await receiveOne(consumer);
    assert.ok(new Date() >= due);
    const { body, tag, keys, properties } = got;
    assert.deepEqual({ topic: got.topic, body, tag, keys, properties }, sent);
    assert.equal(got.messageId, receipt.messageId);
    assert.ok(!got.corrupted);
    await consumer.changeInvisibleDuration(got, 1);
    const again = await receiveOne(consumer);
    assert.equal(again.deliveryAttempt, 2);
    await consumer.ack(again);
    await assert.rejects(producer.recallMessage(topic, receipt.recallHandle), /too late/);

    const pending = await producer.send({ ...sent, delay: HOUR_MS });
    assert.equal((await producer.recallMessage(topic, pending.recallHandle)).messageId, pending.messageId);
  });

  test("the checker settles what is left open", async () => {
    const topic = "transactions";
    const { COMMIT, ROLLBACK } = protocol.TransactionResolution;
    /** @type {import("rocketmq-client-nodejs").TransactionChecker} */
    const checker = { check: (open) => Promise.resolve(open.body.toString() === "rolled back" ? ROLLBACK : COMMIT) };
    const producer = await started(new Producer({ ...DUEMQ, topic, checker }));
    const consumer = await started(new SimpleConsumer(subscribed(topic)));
    /** @param {string} body */
    const begin = async (body) => {
      const transaction = producer.beginTransaction();
      await producer.send({ topic, body: Buffer.from(body) }, transaction);
      return transaction;
    };
    await (await begin("rolled back")).rollback();
    await (await begin("committed")).commit();
    assert.equal((await receiveOne(consumer)).body.toString(), "committed");
    await begin("checked");
    assert.equal((await receiveOne(consumer)).body.toString(), "checked");
  });

  test("a push consumer waits before it retries a failure", async () => {
    const topic = "retries";
    const attempts = new EventEmitter();
    const retried = once(attempts, "retry");
    let failedAt = 0;
    /** @type {import("rocketmq-client-nodejs").MessageListener} */
    const messageListener = {
      consume(got) {
        if (got.deliveryAttempt === 1) {
          failedAt = Date.now();
          return ConsumeResult.FAILURE;
        }
        attempts.emit("retry", got.deliveryAttempt, Date.now() - failedAt >= 1000);
        return ConsumeResult.SUCCESS;
      },
    };
    await started(new PushConsumer({ ...subscribed(topic), messageListener }));
    await (await started(new Producer(DUEMQ))).send({ topic, body: Buffer.from("x") });
    assert.deepEqual(await retried, [2, true]);
  });

  test("an account needs its secret", async () => {
    /** @param {string} accessSecret */
    const send = async (accessSecret) => {
      const sessionCredentials = { accessKey: "the-shop", accessSecret };
      const producer = await started(new Producer({ ...DUEMQ, endpoints: "127.0.0.2:8081", sessionCredentials }));
      await producer.send({ topic: "guarded", body: Buffer.from("x") });
    };
    await send("hush-hush");
    await assert.rejects(send("a guess"), /does not fit/);
  });
});
