import sqlite3
import uuid
from datetime import datetime

import httpx

SCHEMA = "CREATE TABLE outbox (id TEXT PRIMARY KEY, body TEXT, due TEXT)"


def enqueue(database: sqlite3.Connection, body: str, due: datetime) -> None:
    """Call this in the transaction that makes the change."""
    database.execute("INSERT INTO outbox VALUES (?, ?, ?)", (str(uuid.uuid4()), body, due.astimezone().isoformat()))


def relay(duemq: httpx.Client, database: sqlite3.Connection) -> None:
    while rows := database.execute("SELECT id, body, due FROM outbox ORDER BY rowid LIMIT 100").fetchall():
        messages = [{"idempotency_key": row_id, "body": body, "at": due} for row_id, body, due in rows]
        duemq.post("/events/messages", json={"messages": messages}).raise_for_status()
        with database:
            database.executemany("DELETE FROM outbox WHERE id = ?", [row[:1] for row in rows])
