"""Runs the real `botq` binary for the tests written in Python.

`BOTQ_BINARY` names it. The default is the one that `cargo test --workspace` builds.
"""

import json
import os
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("BOTQ_BINARY") or ROOT / "target/debug/botq-under-test").resolve()
PATIENCE = 60
"""Seconds to wait for what should take a moment, on a loaded machine."""


class Broker:
    """`botq serve` on free loopback ports, with a home and a data folder of its own."""

    def __init__(self, home: Path, *arguments: str) -> None:
        assert BINARY.exists(), f"{BINARY} is missing; run `cargo test --workspace` first"
        self.home = home
        self.data = home / "data"
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("BOTQ_")
        } | {"HOME": str(home), "XDG_DATA_HOME": str(home / "share"), "no_proxy": "*"}
        self._arguments = arguments
        self._start("127.0.0.1:0", "127.0.0.1:0")

    def _start(self, listen: str, http: str) -> None:
        command = [BINARY, "serve", "--json", "--data", self.data, "--listen", listen]
        with (self.home / "broker.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "--http", http, *self._arguments],
                env=self._environment,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        with ThreadPoolExecutor(1) as reader:
            try:
                line = reader.submit(self.process.stdout.readline).result(PATIENCE)
            except TimeoutError:
                self.process.kill()
                raise
        assert line, f"the broker did not start:\n{self.log()}"
        self.ready: dict[str, Any] = json.loads(line)
        self.url: str = self.ready["url"]
        self.http_url: str = self.ready["http_url"]
        # A node that waits to join a cluster has no tokens yet.
        if "--join" not in self._arguments:
            self.admin_token = (self.data / "admin.token").read_text().strip()
            self.bot_token = (self.data / "bot.token").read_text().strip()

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def restart(self) -> None:
        """Starts it again on the same ports and data, killing it first if it still runs."""
        if self.process.returncode is None:
            self.kill()
        self._start(self.url.split("://")[1], self.http_url.split("://")[1])

    def log(self) -> str:
        return (self.home / "broker.log").read_text(errors="replace")

    def environment(self, token: str | None = None) -> dict[str, str]:
        """For a program that calls this broker, with the bots' token unless given another."""
        return self._environment | {"BOTQ_URL": self.url, "BOTQ_TOKEN": token or self.bot_token}

    def admin(self, *arguments: str, stdin: str | None = None) -> str:
        """Runs `botq admin`, which must succeed, and returns its output."""
        run = subprocess.run(
            [BINARY, "admin", *arguments],
            env=self.environment(self.admin_token),
            cwd=self.home,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert run.returncode == 0, run.stderr
        return run.stdout

    def send(self, method: str, path: str, body: bytes = b"", token: str | None = None) -> bytes:
        """One HTTP call, as the admin unless given a token. A refusal raises `HTTPError`."""
        headers = {"Authorization": f"Bearer {token or self.admin_token}"}
        request = urllib.request.Request(self.http_url + path, body or None, headers, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE) as reply:
            return reply.read()

    def call(self, method: str, path: str, body: Any = None, token: str | None = None) -> Any:
        """As `send`, with JSON both ways."""
        encoded = b"" if body is None else json.dumps(body).encode()
        return json.loads(self.send(method, path, encoded, token))


@pytest.fixture
def start_broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Broker]]:
    """Starts a broker with further arguments of `botq serve`. A failed test shows its log."""
    with ExitStack() as ending:

        def start(*arguments: str) -> Broker:
            broker = Broker(tmp_path_factory.mktemp("botq"), *arguments)
            ending.callback(lambda: print(broker.log()))
            ending.callback(lambda: broker.process.returncode is None and broker.kill())
            return broker

        yield start


@pytest.fixture
def broker(start_broker: Callable[..., Broker]) -> Broker:
    return start_broker()
