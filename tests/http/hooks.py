"""What schemathesis loads before it runs."""

from typing import Any

import schemathesis


def before_call(context: Any, case: Any, kwargs: Any) -> None:
    """The document's example of a span would make each receive wait for most of a minute."""
    if isinstance(case.body, dict) and case.body.get("wait") == "45s":
        case.body["wait"] = "1ms"


schemathesis.hook(before_call)
