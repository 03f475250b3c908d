from collections.abc import Callable

import httpx


def consume_some(duemq: httpx.Client, topic: str, group: str, handle: Callable[[str], None]) -> None:
    """Call this in a loop. A message that is not acknowledged returns when its lease ends."""
    leases = f"/{topic}/groups/{group}"
    received = duemq.post(f"{leases}/receive", json={"max_messages": 10, "wait": "20s", "lease": "1m"})
    for message in received.raise_for_status().json()["messages"]:
        handle(message["body"])
        duemq.post(f"{leases}/acknowledge", json={"handles": [message["handle"]]}).raise_for_status()
