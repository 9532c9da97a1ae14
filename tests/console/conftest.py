"""Headless Chromium in front of a real broker. `BOTQ_CHROMIUM` names one that is not on PATH."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

PASSWORD = "correct horse battery"
PATIENCE_MS = 30_000
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=PATIENCE_MS)


class Console:
    """One person's browser."""

    password = PASSWORD

    def __init__(self, page: Page, base: str) -> None:
        self.page = page
        self.base = base

    def open(self, path: str = "") -> Page:
        self.page.goto(f"{self.base}/console{path}")
        return self.page

    def follow_link(self, link: str, name: str | None = None) -> None:
        self.page.goto(link)
        if name:
            self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(PASSWORD)
        self.press("Sign in")
        expect(self.page.get_by_role("heading", name="Queues", exact=True)).to_be_visible()

    def sign_in(self, name: str, password: str = PASSWORD) -> None:
        self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(password)
        self.press("Sign in")

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name: str) -> None:
        self.button(name).click()

    def menu(self, name: str) -> None:
        self.page.locator("summary", has_text=name).click()

    @property
    def dialog(self) -> Locator:
        return self.page.locator("dialog[open]")

    def submit(self, fields: dict[str, str] | None = None) -> None:
        """Fills the open dialog by its labels, and sends it."""
        for label, value in (fields or {}).items():
            self.dialog.get_by_role("textbox", name=label, exact=True).fill(value)
        self.dialog.locator("footer .primary").click()

    def fact(self, label: str) -> Locator:
        return self.page.locator(f"dt:text-is('{label}') + dd")

    @property
    def rows(self) -> Locator:
        return self.page.locator("main tbody tr")

    @property
    def keys(self) -> Locator:
        return self.page.locator("main tbody a.subject")

    @property
    def toast(self) -> Locator:
        return self.page.locator(".toast").last


class Queue:
    """A queue that is filled and worked through the HTTP API."""

    def __init__(self, broker: Any, name: str, **settings: Any) -> None:
        self.broker = broker
        self.path = f"/v1/queues/{name}"
        broker.call("PUT", self.path, settings)

    def add(self, *keys: str, **fields: Any) -> None:
        items = [{"key": key, "data": {"name": key}} | fields for key in keys]
        self.broker.call("POST", f"{self.path}/items", {"items": items})

    def fail(self, count: int, reason: str, kind: str = "business") -> None:
        for item in self.broker.call("POST", f"{self.path}/lock", {"max": count})["items"]:
            failure = {"kind": kind, "reason": reason}
            self.broker.call("POST", f"/v1/locks/{item['token']}/fail", failure)

    def work(self, verb: str, **body: Any) -> None:
        """Locks the next item, and ends the lock with this call."""
        (item,) = self.broker.call("POST", f"{self.path}/lock", {})["items"]
        self.broker.call("POST", f"/v1/locks/{item['token']}/{verb}", body)

    def show(self) -> Any:
        return self.broker.call("GET", self.path)

    def item(self, number: int) -> Any:
        return self.broker.call("GET", f"{self.path}/items/{number}")


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    program = os.environ.get("BOTQ_CHROMIUM") or shutil.which("chromium")
    assert program, "install Chromium, or name it in BOTQ_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def new_console(browser: Browser) -> Iterator[Callable[..., Console]]:
    """Opens a browser with no cookies. A script's error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def note(message: Any) -> None:
        if "Content Security Policy" in message.text and "frame-ancestors" not in message.text:
            faults.append(message.text)

    def open_console(broker: Any, **options: Any) -> Console:
        contexts.append(browser.new_context(locale="en-GB", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", note)
        return Console(page, broker.http_url)

    yield open_console
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def first_link() -> Callable[[Any], str]:
    def printed(broker: Any) -> str:
        for _ in range(PATIENCE_MS // 50):
            if found := re.search(r"open (http\S+/console/link/\S+)\n", broker.log()):
                return found[1]
            time.sleep(0.05)
        raise AssertionError("the broker printed no link")

    return printed


@pytest.fixture
def user(broker: Any, new_console: Callable[..., Console]) -> Callable[..., Console]:
    """Invites a user with these grants, and signs them in."""

    def invite(name: str, *grants: dict[str, str], **options: Any) -> Console:
        invitation = broker.call("POST", f"/v1/users/{name}", {"grants": grants})
        console = new_console(broker, **options)
        console.follow_link(invitation["link"])
        return console

    return invite


@pytest.fixture
def admin(user: Callable[..., Console]) -> Console:
    return user("ada", {"role": "admin"})


@pytest.fixture
def make_queue(broker: Any) -> Callable[..., Queue]:
    return lambda name, **settings: Queue(broker, name, **settings)


@pytest.fixture
def jobs(make_queue: Callable[..., Queue]) -> Queue:
    return make_queue("jobs")
