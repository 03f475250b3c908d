"""The OpenAPI document says what the gateway does, and tools can work from it."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest


def test_generated_requests_get_the_responses_that_the_document_describes(
    gateway: str, duemq: httpx.Client, tmp_path: Path
) -> None:
    # The document's examples name this timer, so requests about it get as far as a success.
    duemq.put("/order-timeouts/timers/42", json={"delay": "1h"}).raise_for_status()
    options = [
        "--seed=19",
        "--max-examples=15",
        "--phases=examples,coverage,fuzzing",
        "--generation-database=none",
        "--checks=all",
        # A schema cannot say all that makes a request valid, such as that a span has a unit.
        "--exclude-checks=positive_data_acceptance",
    ]
    environment = os.environ | {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py"))}
    command = ["schemathesis", "run", f"http://{gateway}/v1/openapi.json", *options]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)


def test_a_generated_client_controls_a_timer_and_receives_it(
    gateway: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    options = ["--meta=none", "--fail-on-warning", f"--output-path={tmp_path}/duemq_client"]
    subprocess.run(
        ["openapi-python-client", "generate", f"--url=http://{gateway}/v1/openapi.json", *options], check=True
    )
    monkeypatch.syspath_prepend(tmp_path)
    from duemq_client import Client, models
    from duemq_client.api.leases import acknowledge, receive
    from duemq_client.api.messages import send
    from duemq_client.api.timers import arm_timer, cancel_timer, list_timers, move_timer, read_timer

    client = Client(f"http://{gateway}")
    tomorrow = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    armed = arm_timer.sync("generated", "42", client=client, body=models.NewMessage(at=tomorrow, body="close it"))
    assert read_timer.sync("generated", "42", client=client).due_at == tomorrow
    batch = models.NewBatch(messages=[models.NewMessage(body="later", delay="1h")])
    send.sync("generated", client=client, body=batch, idempotency_key="once")
    assert list_timers.sync("generated", client=client, count=True).count == 2

    assert move_timer.sync("generated", "42", client=client, body=models.NewTime(delay="1ms")).moved == 1
    (message,) = receive.sync("generated", "g", client=client, body=models.Receive(wait="50s")).messages
    assert (message.id, message.body) == (armed.id, "close it")
    settlement = models.Settlement(handles=[message.handle])
    assert acknowledge.sync_detailed("generated", "g", client=client, body=settlement).status_code == 204
    assert cancel_timer.sync("generated", "42", client=client).code == models.ProblemCode.TOO_LATE
