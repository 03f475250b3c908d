"""The commands of the README and of the manual, as they are written there."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def without_ids_and_times(output: str) -> str:
    return re.sub(r'"(id|handle|\w+_at)":"[^"]+"', r'"\1":""', output)


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md", "docs/http.md"])
def test_the_commands_print_what_their_page_shows(gateway: str, page: str, tmp_path: Path) -> None:
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(block for block in blocks if "$ curl" in block).splitlines(keepends=True)
    script = "".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    shown = "".join(line for line in lines if not line.startswith("$ "))
    assert shown

    script = script.replace("127.0.0.1:8081", gateway)
    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True)
    assert without_ids_and_times(printed) == without_ids_and_times(shown)


@pytest.mark.parametrize(
    ("scheme", "option", "version"),
    [
        ("http", "--http1.1", "1.1"),
        ("http", "--http2-prior-knowledge", "2"),
        ("https", "--http1.1", "1.1"),
        ("https", "--http2", "2"),
    ],
)
def test_one_port_serves_both_versions_with_tls_and_without(
    gateway: str, scheme: str, option: str, version: str
) -> None:
    # This broker has no certificate, so its gateway shows a made-up one.
    command = ["curl", "--insecure", option, "--write-out", "%{http_version} %{http_code}"]
    command += [f"{scheme}://{gateway}/v1/topics/versions/messages", "--json", '{"body": "x"}']
    assert subprocess.check_output(command, text=True).splitlines()[-1] == f"{version} 200"
