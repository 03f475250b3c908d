"""What schemathesis loads before it runs."""

import re
from typing import Any

import schemathesis

SPAN = re.compile(r"([0-9]+(\.[0-9]+)?(d|h|m|s|ms) ?)+")


def before_call(context: Any, case: Any, kwargs: Any) -> None:
    """A receive with a valid span could wait for up to a minute."""
    if isinstance(case.body, dict) and SPAN.fullmatch(str(case.body.get("wait"))):
        case.body["wait"] = "1ms"


schemathesis.hook(before_call)
