from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest

from broker import Broker


@pytest.fixture
def gateway(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The host and port of the gateway of a fresh broker."""
    logs = Path(__file__).parent / "target" / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    broker = Broker(tmp_path_factory.mktemp("broker"), logs / f"{request.node.originalname}.log", "1s 1h")
    try:
        broker.start()
        yield broker.name_server.replace(":9876", ":8081")
    finally:
        broker.stop()


@pytest.fixture
def duemq(gateway: str) -> Iterator[httpx.Client]:
    with httpx.Client(base_url=f"http://{gateway}/v1/topics", timeout=60) as client:
        yield client
