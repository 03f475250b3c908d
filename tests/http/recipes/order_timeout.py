import httpx


def order_placed(duemq: httpx.Client, order: int, timeout: str = "30m") -> None:
    once = {"Idempotency-Key": f"placed-{order}"}
    duemq.put(f"/order-timeouts/timers/{order}", json={"delay": timeout}, headers=once).raise_for_status()


def extend(duemq: httpx.Client, order: int, timeout: str) -> bool:
    """False if the order has been paid or has timed out."""
    return was_in_time(duemq.patch(f"/order-timeouts/timers/{order}", json={"delay": timeout}))


def order_paid(duemq: httpx.Client, order: int) -> bool:
    """False if the timeout has been released, so that the payment has to be refunded."""
    return was_in_time(duemq.delete(f"/order-timeouts/timers/{order}"))


def was_in_time(response: httpx.Response) -> bool:
    if response.status_code == 409 and response.json()["code"] == "too_late":
        return False
    response.raise_for_status()
    return True
