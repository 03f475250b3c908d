import json
from collections.abc import Callable

import httpx


def start(duemq: httpx.Client, invoice: int, waits: list[str]) -> None:
    """Each wait, such as "3d", counts from the reminder before it."""
    link = {"delay": waits[0], "body": json.dumps({"invoice": invoice, "waits": waits[1:]})}
    once = {"Idempotency-Key": f"{invoice}-with-{len(waits)}-left"}
    duemq.put(f"/reminders/timers/{invoice}", json=link, headers=once).raise_for_status()


def on_reminder(duemq: httpx.Client, body: str, remind_if_unpaid: Callable[[int], bool]) -> None:
    link = json.loads(body)
    if remind_if_unpaid(link["invoice"]) and link["waits"]:
        start(duemq, link["invoice"], link["waits"])


def invoice_paid(duemq: httpx.Client, invoice: int) -> None:
    response = duemq.delete(f"/reminders/timers/{invoice}", params={"retries": True})
    # 409 says that the chain has ended already, and 404 that the broker knows of none.
    if response.status_code not in (404, 409):
        response.raise_for_status()
