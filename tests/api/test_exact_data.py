"""JSON comes back byte for byte, whichever route takes it in and whichever gives it out."""

import base64
import csv
import io
import json

import pytest

QUEUE = "/v1/queues/jobs"
DATA = rb'{"z": 1234567890123456789,  "total": 2455.00, "big": 1E400, "a": "\u00e9", "z": -0}'
RESULT = b"[9999999999999999999, 2455.00]"


@pytest.fixture(autouse=True)
def queue(broker):
    broker.call("PUT", QUEUE, {})


def add(broker, data=DATA, more=b""):
    broker.send("POST", f"{QUEUE}/items", b'{"items": [{"data": %s}%s}' % (data, more or b"]"))


def lock(broker):
    return broker.call("POST", f"{QUEUE}/lock")["items"][0]["token"]


def downloaded(broker, path):
    name, whole = broker.call("POST", path, {"format": "jsonl"})["download"], b""
    for number in range(1000):
        part = broker.call("GET", f"/v1/downloads/{name}/{number}")
        whole += base64.b64decode(part["data_base64"])
        if part["is_last"]:
            return whole
    raise AssertionError("the download does not end")


def assert_shown(broker, field, value):
    paths = [f"{QUEUE}/items/1", f"{QUEUE}/items", f"{QUEUE}/items?attempts=true", "/v1/items"]
    replies = {path: broker.send("GET", path) for path in [*paths, f"{QUEUE}/export?format=jsonl"]}
    replies["download"] = downloaded(broker, f"{QUEUE}/export")
    for route, reply in replies.items():
        assert b'"%s":%s' % (field, value) in reply, route


def test_every_kind_of_lock_hands_it_out(broker):
    for _ in range(9):
        add(broker)
    any_queue = {"queues": ["jobs"]}
    replies = [
        broker.send("POST", f"{QUEUE}/lock"),
        broker.send("POST", "/v1/lock", json.dumps(any_queue).encode()),
    ]
    token = json.loads(replies[0])["items"][0]["token"]
    for verb in ["extend", "update", "release", "defer", "fail", "complete"]:
        body = {"next": any_queue} | ({"until": "1h"} if verb == "defer" else {})
        replies.append(broker.send("POST", f"/v1/locks/{token}/{verb}", json.dumps(body).encode()))
        token = json.loads(replies[-1])["next"]["items"][0]["token"]
    many = {"items": [{"token": token, "complete": {}}], "next": any_queue}
    replies.append(broker.send("POST", "/v1/locks", json.dumps(many).encode()))
    assert [reply for reply in replies if b'"data":%s,' % DATA not in reply] == []


@pytest.mark.parametrize("more", [b"", b', {"bad": 1}], "partial": true'])
def test_lists_and_exports_show_what_was_added(broker, more):
    add(broker, more=more)
    broker.send("POST", f"/v1/locks/{lock(broker)}/complete", b'{"result": %s}' % RESULT)
    broker.restart()
    assert_shown(broker, b"data", DATA)
    assert_shown(broker, b"result", RESULT)


def test_a_holders_changes_are_kept(broker):
    add(broker, RESULT)
    token = lock(broker).encode()
    for call in [b'"update": {"data": %s}' % DATA, b'"complete": {"result": %s}' % RESULT]:
        broker.send("POST", "/v1/locks", b'{"items": [{"token": "%s", %s}]}' % (token, call))
    assert_shown(broker, b"data", DATA)
    assert_shown(broker, b"result", RESULT)
    assert b'"original_data":%s' % RESULT in broker.send("GET", f"{QUEUE}/items/1")


def test_an_operators_changes_are_kept(broker):
    add(broker, b"0")
    broker.call("POST", f"/v1/locks/{lock(broker)}/fail", {"kind": "business"})
    broker.send("POST", f"{QUEUE}/items/edit", b'{"ids": [1], "data": %s}' % DATA)
    broker.send("POST", f"{QUEUE}/items/resolve", b'{"ids": [1], "result": %s}' % RESULT)
    assert_shown(broker, b"data", DATA)
    assert_shown(broker, b"result", RESULT)


def test_an_imported_line_comes_back_in_its_batch(broker):
    line = b'{"id": 1234567890123456789, "total": 2455.00}'
    broker.send("POST", f"{QUEUE}/import?format=jsonl", line + b"\n")
    lock(broker)
    assert_shown(broker, b"data", line)
    assert broker.send("GET", f"{QUEUE}/batches/1/file") == line + b"\n"
    for path in [f"{QUEUE}/export", f"{QUEUE}/batches/1/export"]:
        cells = list(csv.reader(io.StringIO(broker.send("GET", path).decode())))[1]
        assert {"1234567890123456789", "2455.00"} <= set(cells) or line.decode() in cells, path
        lines = downloaded(broker, path)
        assert b"1234567890123456789" in lines and b"2455.00" in lines, path
