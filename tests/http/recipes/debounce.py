import httpx


def document_edited(duemq: httpx.Client, document: int, version: int, quiet: str = "10s") -> None:
    timer = {"delay": quiet, "body": f"index version {version} of {document}"}
    duemq.put(f"/reindexing/timers/{document}", json=timer).raise_for_status()
