"""The example in the docs."""

# docs: begin
import math
from collections.abc import Callable
from datetime import datetime

from rocketmq import (
    ClientConfiguration,
    ConsumeResult,
    Credentials,
    FilterExpression,
    Message,
    MessageListener,
    Producer,
    PushConsumer,
)

DUEMQ = ClientConfiguration("127.0.0.1:8081", Credentials(), request_timeout=20)


def send_timeout(order: str, due: datetime) -> None:
    producer = Producer(DUEMQ)
    producer.startup()
    try:
        timeout = Message()
        timeout.topic = "order-timeouts"
        timeout.body = order.encode()
        # This SDK takes whole seconds.
        timeout.delivery_timestamp = math.ceil(due.timestamp())
        producer.send(timeout)
    finally:
        producer.shutdown()


def consume_timeouts(close_if_unpaid: Callable[[str], None]) -> PushConsumer:
    class Listener(MessageListener):
        def consume(self, timeout: Message) -> ConsumeResult:
            close_if_unpaid(timeout.body.decode())
            return ConsumeResult.SUCCESS

    consumer = PushConsumer(DUEMQ, "closers", Listener(), {"order-timeouts": FilterExpression()})
    consumer.startup()
    return consumer


# docs: end
