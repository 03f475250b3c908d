"""RocketMQ 5's SDK for Python. Each test's name is that of its topic and its group."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from queue import Queue
from typing import Any

import pytest
from rocketmq import (
    ClientConfiguration,
    ConsumeResult,
    Credentials,
    FilterExpression,
    Message,
    MessageListener,
    Producer,
    PushConsumer,
    SimpleConsumer,
    TransactionChecker,
    TransactionResolution,
)

from example import DUEMQ, consume_timeouts, send_timeout

# Only a broken broker gets near this.
GENEROUS_SECONDS = 90


@pytest.fixture
def name(request: pytest.FixtureRequest) -> str:
    return str(request.node.name)


@contextmanager
def started(client: Any) -> Iterator[Any]:
    client.startup()
    try:
        yield client
    finally:
        client.shutdown()


def message(topic: str, body: str) -> Message:
    made = Message()
    made.topic = topic
    made.body = body.encode()
    return made


def simple_consumer(name: str) -> SimpleConsumer:
    return SimpleConsumer(DUEMQ, name, {name: FilterExpression()}, await_duration=5)


def receive_one(consumer: SimpleConsumer) -> Message:
    deadline = time.monotonic() + GENEROUS_SECONDS
    while not (messages := consumer.receive(32, 3600)):
        assert time.monotonic() < deadline, "no message has come"
    (only,) = messages
    return only


def test_example_closes_the_order() -> None:
    closed: Queue[str] = Queue()
    consumer = consume_timeouts(closed.put)
    try:
        send_timeout("order-42", datetime.now() + timedelta(seconds=1))
        assert closed.get(timeout=GENEROUS_SECONDS) == "order-42"
    finally:
        consumer.shutdown()


def test_a_delayed_message_arrives_whole_and_returns_until_acknowledged(name: str) -> None:
    with started(Producer(DUEMQ, (name,))) as producer, started(simple_consumer(name)) as consumer:
        sent = message(name, "订单")
        sent.tag = "paid"
        sent.keys = "a"
        sent.add_property("colour", "red")
        sent.delivery_timestamp = due = int(time.time()) + 2
        receipt = producer.send_async(sent).result(GENEROUS_SECONDS)

        got = receive_one(consumer)
        assert time.time() >= due
        assert (got.message_id, got.body.decode(), got.tag) == (receipt.message_id, "订单", "paid")
        assert (got.keys, got.properties, got.corrupted) == ({"a"}, {"colour": "red"}, False)
        consumer.change_invisible_duration(got, 1)
        again = receive_one(consumer)
        assert again.delivery_attempt == 2
        consumer.ack(again)
        with pytest.raises(Exception, match="too late"):
            producer.recall_message(name, receipt.recall_handle)

        sent.delivery_timestamp = due + 3600
        pending = producer.send(sent)
        assert producer.recall_message(name, pending.recall_handle) == pending.message_id


def test_the_checker_settles_what_is_left_open(name: str) -> None:
    class Checker(TransactionChecker):
        def check(self, left_open: Message) -> TransactionResolution:
            is_rolled_back = left_open.body == b"rolled back"
            return TransactionResolution.ROLLBACK if is_rolled_back else TransactionResolution.COMMIT

    with started(Producer(DUEMQ, (name,), Checker())) as producer, started(simple_consumer(name)) as consumer:

        def begin(body: str) -> Any:
            transaction = producer.begin_transaction()
            producer.send(message(name, body), transaction)
            return transaction

        begin("rolled back").rollback()
        begin("committed").commit()
        assert receive_one(consumer).body == b"committed"
        begin("checked")
        assert receive_one(consumer).body == b"checked"


def test_a_push_consumer_retries_a_failure(name: str) -> None:
    attempts: Queue[int] = Queue()

    class Listener(MessageListener):
        def consume(self, got: Message) -> ConsumeResult:
            attempts.put(got.delivery_attempt)
            return ConsumeResult.FAILURE if got.delivery_attempt == 1 else ConsumeResult.SUCCESS

    consumer = PushConsumer(DUEMQ, name, Listener(), {name: FilterExpression()})
    with started(Producer(DUEMQ, (name,))) as producer, started(consumer):
        producer.send(message(name, "x"))
        assert [attempts.get(timeout=GENEROUS_SECONDS) for _ in range(2)] == [1, 2]


def test_an_account_needs_its_secret(name: str, caplog: pytest.LogCaptureFixture) -> None:
    def send(secret: str) -> None:
        guarded = ClientConfiguration("127.0.0.2:8081", Credentials("the-shop", secret), request_timeout=20)
        with started(Producer(guarded)) as producer:
            producer.send(message(name, "x"))

    send("hush-hush")
    with pytest.raises(Exception, match="failed to fetch"):
        send("a guess")
    assert "does not fit" in caplog.text
