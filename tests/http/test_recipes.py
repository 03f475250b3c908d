"""The recipes of the manual, each with the mishap that it is meant to survive."""

import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

from broker import wait_for
from recipes import debounce, order_timeout, outbox, reminders
from recipes.consuming import consume_some

SUITE = Path(__file__).parent


def next_body(duemq: httpx.Client, topic: str) -> str:
    bodies: list[str] = []

    def has_come() -> bool:
        consume_some(duemq, topic, "workers", bodies.append)
        return bool(bodies)

    wait_for(f"a message in {topic}", has_come)
    (body,) = bodies
    return body


def pending(duemq: httpx.Client, topic: str) -> int:
    return int(duemq.get(f"/{topic}/timers", params={"count": True}).raise_for_status().json()["count"])


def test_the_page_shows_the_code_that_is_tested() -> None:
    page = (SUITE.parents[1] / "docs" / "recipes.md").read_text()
    for name in ["consuming", "order_timeout", "outbox", "debounce", "reminders"]:
        assert f"```python\n{(SUITE / 'recipes' / f'{name}.py').read_text()}```" in page, name


def test_only_an_unpaid_order_times_out(duemq: httpx.Client) -> None:
    paid, unpaid = 1, 2
    for order in [paid, unpaid]:
        order_timeout.order_placed(duemq, order)
    assert order_timeout.order_paid(duemq, paid)
    assert not order_timeout.extend(duemq, paid, "1ms")
    order_timeout.order_placed(duemq, paid, "1ms")

    assert order_timeout.extend(duemq, unpaid, "1ms")
    assert next_body(duemq, "order-timeouts") == str(unpaid)
    assert not order_timeout.order_paid(duemq, unpaid)
    assert pending(duemq, "order-timeouts") == 0


def test_an_outbox_sends_each_row_once_although_its_relay_fails(duemq: httpx.Client) -> None:
    database = sqlite3.connect(":memory:")
    database.execute(outbox.SCHEMA)
    with database:
        for number in range(150):
            outbox.enqueue(database, f"event {number}", datetime.now(UTC) + timedelta(hours=1))

    database.execute("CREATE TRIGGER crash BEFORE DELETE ON outbox BEGIN SELECT RAISE(ABORT, 'crash'); END")
    with pytest.raises(sqlite3.IntegrityError):
        outbox.relay(duemq, database)
    assert pending(duemq, "events") == 100
    database.execute("DROP TRIGGER crash")
    outbox.relay(duemq, database)
    assert pending(duemq, "events") == 150


def test_an_outbox_sends_more_bytes_than_fit_in_a_batch(duemq: httpx.Client) -> None:
    database = sqlite3.connect(":memory:")
    database.execute(outbox.SCHEMA)
    for _ in range(100):
        outbox.enqueue(database, "x" * 50_000, datetime.now(UTC) + timedelta(hours=1))
    outbox.relay(duemq, database)
    assert pending(duemq, "events") == 100


def test_a_burst_of_edits_is_indexed_once(duemq: httpx.Client) -> None:
    for version in range(1, 5):
        debounce.document_edited(duemq, 7, version, quiet="1h")
    debounce.document_edited(duemq, 7, 5, quiet="1ms")
    assert next_body(duemq, "reindexing") == "index version 5 of 7"
    assert pending(duemq, "reindexing") == 0


def test_a_chain_of_reminders_does_not_fork_and_ends_with_the_payment(duemq: httpx.Client) -> None:
    reminders.start(duemq, 9, ["1ms", "1ms", "1h"])
    first = next_body(duemq, "reminders")
    reminders.on_reminder(duemq, first, lambda invoice: invoice == 9)
    reminders.on_reminder(duemq, next_body(duemq, "reminders"), lambda invoice: invoice == 9)
    third = duemq.get("/reminders/timers/9").raise_for_status().json()

    # The first reminder is delivered again, as after a lost acknowledgement.
    reminders.on_reminder(duemq, first, lambda invoice: invoice == 9)
    assert duemq.get("/reminders/timers/9").json() == third
    reminders.invoice_paid(duemq, 9)
    assert pending(duemq, "reminders") == 0
