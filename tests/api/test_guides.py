"""Runs every `sh` block of the quick start and the guides, in order, on a new broker.

A line that ends in `# prints: TEXT` must have that text on its stdout.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
PRINTS = 'prints() { echo "$1"; case $1 in *"$2"*) ;; *) exit 1 ;; esac; }\n'


def checked(line: re.Match[str]) -> str:
    return f'output=$({line[1]}); prints "$output" {shlex.quote(line[2])}'


def samples(page: str) -> str:
    blocks = re.findall(r"^```sh\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    return re.sub(r"^(.*?) +# prints: (.*)$", checked, "".join(blocks), flags=re.MULTILINE)


@pytest.mark.parametrize(
    "pages", [["quick-start.md", "operator-guide.md"], ["bot-guide.md"]], ids="+".join
)
def test_a_reader_can_follow(pages, broker, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "botq").symlink_to(broker.process.args[0])
    variables = broker.environment()
    variables["PATH"] = f"{programs}:{variables['PATH']}"
    # The pages promise that each command finds its token by itself.
    del variables["BOTQ_TOKEN"]
    subprocess.run(
        ["sh", "-exc", PRINTS + "".join(map(samples, pages))],
        cwd=tmp_path,
        env=variables,
        stdin=subprocess.DEVNULL,
        timeout=120,
        check=True,
    )
