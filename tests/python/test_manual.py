"""Runs and type-checks the samples that use the package, in the README and the manual.

A page's blocks are one program. It finds the queue `invoices`, with the README's first item.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def samples(page: Path) -> str:
    return "".join(re.findall(r"^```py\w*\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


PAGES = {ROOT / "README.md", ROOT / "docs/python.md"}
PAGES |= {page for page in ROOT.glob("docs/**/*.md") if "botq." in samples(page)}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_samples_of_a_page_succeed(page, broker, tmp_path):
    broker.admin("queue", "create", "invoices")
    broker.admin("item", "add", "invoices", "--key", "INV-1", "--data", '{"amount": 2455.00}')
    (tmp_path / "sample.py").write_text(samples(page))
    for command in ["sample.py"], ["-m", "mypy", "--strict", "sample.py"]:
        subprocess.run(
            [sys.executable, *command],
            cwd=tmp_path,
            env=broker.environment(),
            timeout=300,
            check=True,
        )
    counts = broker.call("GET", "/v1/queues/invoices")["counts"]
    assert counts["completed"] > 0
    assert counts["failed"] == counts["locked"] == 0
