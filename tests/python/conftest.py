import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from broker import Broker
from clients import Shop

# Level 2 is the tests' delay. Retries start at level 3, and the example uses level 16.
LEVELS = "1s 4s 3s" + " 1s" * 13


@pytest.fixture
def broker(request: pytest.FixtureRequest) -> Iterator[Broker]:
    logs = Path(__file__).parent / "target" / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="duemq-python-") as directory:
        broker = Broker(Path(directory), logs / f"{request.node.name}.log", LEVELS)
        try:
            broker.start()
            yield broker
        finally:
            broker.stop()


@pytest.fixture
def shop(broker: Broker) -> Iterator[Shop]:
    shop = Shop(broker.name_server)
    with shop.producer:
        shop.send("creates the topic")
        with shop.consumer:
            shop.receive("creates the topic")
            yield shop
