import sqlite3
import uuid
from datetime import datetime

import httpx

SCHEMA = "CREATE TABLE outbox (id TEXT PRIMARY KEY, body TEXT, due TEXT)"
# Up to 100 rows. A batch has to fit in maxMessageSize, so it ends with the row that passes 1 MB.
NEXT_BATCH = """
    SELECT id, body, due FROM (
        SELECT *, total(length(CAST(body AS BLOB))) OVER earlier AS bytes_before FROM outbox
        WINDOW earlier AS (ORDER BY rowid ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) LIMIT 100
    ) WHERE bytes_before < 1000000
"""


def enqueue(database: sqlite3.Connection, body: str, due: datetime) -> None:
    """Call this in the transaction that makes the change."""
    database.execute("INSERT INTO outbox VALUES (?, ?, ?)", (str(uuid.uuid4()), body, due.astimezone().isoformat()))


def relay(duemq: httpx.Client, database: sqlite3.Connection) -> None:
    while rows := database.execute(NEXT_BATCH).fetchall():
        messages = [{"idempotency_key": row_id, "body": body, "at": due} for row_id, body, due in rows]
        duemq.post("/events/messages", json={"messages": messages}).raise_for_status()
        with database:
            database.executemany("DELETE FROM outbox WHERE id = ?", [row[:1] for row in rows])
