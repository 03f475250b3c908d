"""The example in the docs."""

# docs: begin
from collections.abc import Callable

from rocketmq.client import Message, Producer, PushConsumer


def send_timeout(name_server: str, order: str) -> None:
    producer = Producer("shop")
    producer.set_namesrv_addr(name_server)
    with producer:
        timeout = Message("order-timeouts")
        timeout.set_body(order)
        timeout.set_delay_time_level(16)  # 30 minutes
        producer.send_sync(timeout)


def consume_timeouts(name_server: str, close_if_unpaid: Callable[[str], None]) -> PushConsumer:
    consumer = PushConsumer("closers")
    consumer.set_namesrv_addr(name_server)
    consumer.subscribe("order-timeouts", lambda timeout: close_if_unpaid(timeout.body.decode()))
    consumer.start()
    return consumer


# docs: end
