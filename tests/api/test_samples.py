"""Runs the curl samples of the README and the manual, each page on a broker of its own.

A page's `sh` blocks that call curl, or a function that one of them defines, run in order. They find
the queue `invoices`, the file `march.csv`, `botq` on the path, and `API`, `TOKEN` and `BOTQ_*` set.
Whatever host a sample names, curl reaches this broker, and each call must succeed.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CURL = """#!/bin/sh
"{curl}" --connect-to "::{address}" --dump-header "$(mktemp "{heads}/XXXXXX")" "$@"
"""


def samples(page: Path) -> str:
    commands, chosen = ["curl"], []
    for block in re.findall(r"^ *```sh\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE):
        if re.search(rf"(^|[\s(])({'|'.join(commands)}) ", block):
            commands += re.findall(r"^(\w+)\(\)", block, re.MULTILINE)
            chosen.append(block)
    return "".join(chosen)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_the_samples_of_a_page_succeed(page, start_broker, tmp_path):
    script = samples(page)
    secure_names = [f"--tls-name={name}" for name in re.findall(r"https://([\w.-]+)", script)]
    broker = start_broker(*(["--tls", *secure_names] if secure_names else []))
    broker.admin("queue", "create", "invoices")
    (tmp_path / "march.csv").write_text("Supplier,Invoice,Total\nAcme,INV-1,2455.00\n")
    if secure_names:
        shutil.copy(broker.data / "ca.pem", tmp_path)

    programs, heads = tmp_path / "bin", tmp_path / "heads"
    programs.mkdir()
    heads.mkdir()
    (programs / "botq").symlink_to(broker.process.args[0])
    address = broker.http_url.split("://")[1]
    curl = programs / "curl"
    curl.write_text(CURL.format(curl=shutil.which("curl"), address=address, heads=heads))
    curl.chmod(0o700)
    variables = broker.environment(broker.admin_token)
    variables |= {"API": broker.http_url, "TOKEN": broker.admin_token}
    variables["PATH"] = f"{programs}:{variables['PATH']}"

    subprocess.run(["sh", "-exc", script], cwd=tmp_path, env=variables, timeout=120, check=True)
    replies = [head.read_text() for head in heads.iterdir()]
    assert replies
    assert [reply for reply in replies if "HTTP/1.1 200" not in reply] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_sample_hides_in_another_kind_of_block(page):
    call = r"\bcurl +[-\"'$h]"
    assert len(re.findall(call, page.read_text())) == len(re.findall(call, samples(page)))
