"""The cluster's page, and the console through a node that does not lead."""

import socket
import time

import pytest
from playwright.sync_api import expect


@pytest.fixture
def start_node(start_broker, tmp_path):
    def start(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            peer = f"127.0.0.1:{probe.getsockname()[1]}"
        secret = str(tmp_path / "secret")
        node = start_broker("--peer", peer, "--cluster-secret", secret, *arguments)
        node.peer = peer
        return node

    return start


def test_a_broker_that_is_alone_says_how_to_begin(admin):
    page = admin.open()
    page.get_by_role("link", name="Cluster").click()
    expect(page.locator("main")).to_contain_text("--peer")


def test_a_cluster_is_formed_led_and_mended_through_a_follower(start_node, new_console):
    first, second, third = start_node(), start_node("--join"), start_node("--join")
    first.admin("cluster", "add", second.peer)
    link = first.call("POST", "/v1/users/ada", {"grants": [{"role": "admin"}]})["link"]
    ada = new_console(second)
    ada.follow_link(link.replace(first.http_url, second.http_url))
    page = ada.open("/cluster")
    expect(page.locator("header.heading")).to_contain_text("Cannot lose a node")

    def row(node):
        return ada.rows.filter(has=page.get_by_text(node.peer, exact=True))

    def look_away():
        page.mouse.move(0, 0)
        page.evaluate("document.activeElement.blur()")

    ada.press("Add a node")
    ada.submit({"Peer address": third.peer})
    expect(page.locator("header.heading")).to_contain_text("Can lose 1 node")
    row(third).get_by_role("button", name="Make leader").click()
    expect(ada.toast).to_contain_text("Handing over")
    look_away()
    expect(row(third).locator(".badge").first).to_have_text("Leader")

    first.kill()
    expect(row(first)).to_contain_text("Unreachable")
    row(first).get_by_role("button", name="Remove").click()
    ada.submit()
    expect(ada.rows).to_have_count(2)

    third.kill()
    deadline = time.monotonic() + 60
    while page.reload().status != 503:
        assert time.monotonic() < deadline
    expect(page.get_by_role("heading", name="Waiting for a leader")).to_be_visible()
    third.restart()
    expect(ada.rows).to_have_count(2)
