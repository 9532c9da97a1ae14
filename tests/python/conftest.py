"""The tests of the installed package `botq`. `.ci/python` builds it and runs them."""

import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack

import botq
import pytest

PATIENCE = 60


@pytest.fixture
def client(broker):
    """A bot, at a broker with the queue `q`, whose items have one attempt."""
    broker.call("PUT", "/v1/queues/q", {"attempts": 1})
    with botq.connect(broker.url, token=broker.bot_token, bot="tester") as client:
        yield client


@pytest.fixture
def stored(client):
    """An item of `q` as the broker has it, with its last history entry as `last`."""

    def show(id=1):
        item = client.call("item.show", queue="q", id=id)
        return item | {"last": item["history"][-1]}

    return show


@pytest.fixture
def until():
    def poll(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "it did not come to pass"
            time.sleep(0.01)

    return poll


class Script(subprocess.Popen):
    def says(self, line):
        assert self.stdout.readline() == line + "\n"

    def ending(self):
        """Its exit code, and the rest of its output."""
        self.wait(PATIENCE)
        return self.returncode, self.stdout.read()


@pytest.fixture
def script(broker, client, tmp_path):
    """Starts a program that has `client` and the usual modules."""
    with ExitStack() as ending:

        def start(source):
            path = tmp_path / "bot.py"
            head = "import botq, os, signal, sys, threading, time\nclient = botq.connect()\n"
            # As on a terminal, even if the tests run in the background, where SIGINT is ignored.
            head += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            path.write_text(head + textwrap.dedent(source))
            process = Script(
                [sys.executable, "-u", path],
                env=broker.environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            ending.enter_context(process)
            ending.callback(process.kill)
            return process

        yield start
