// The example in the docs.

// docs: begin
import { ConsumeResult, Producer, PushConsumer } from "rocketmq-client-nodejs";

export const DUEMQ = { endpoints: "127.0.0.1:8081", namespace: "", requestTimeout: 20_000 };

/**
 * @param {string} order
 * @param {Date} due
 */
export async function sendTimeout(order, due) {
  const producer = new Producer(DUEMQ);
  await producer.startup();
  try {
    await producer.send({ topic: "order-timeouts", body: Buffer.from(order), deliveryTimestamp: due });
  } finally {
    await producer.shutdown();
  }
}

/** @param {(order: string) => void} closeIfUnpaid */
export async function consumeTimeouts(closeIfUnpaid) {
  const consumer = new PushConsumer({
    ...DUEMQ,
    consumerGroup: "closers",
    subscriptions: new Map([["order-timeouts", "*"]]),
    messageListener: {
      consume(timeout) {
        closeIfUnpaid(timeout.body.toString());
        return ConsumeResult.SUCCESS;
      },
    },
  });
  await consumer.startup();
  return consumer;
}
// docs: end
