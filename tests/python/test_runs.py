import sys

import botq
import pytest


def test_ok_to_run_says_why_not(client):
    added = client.add("q", 1, defer="2999-01-01T00:00:00Z")
    advice = client.ok_to_run("q")
    assert (bool(advice), advice.reason, advice.not_before.year) == (False, "empty", 2999)
    assert client.add("q", 2).id > added.id
    assert client.ok_to_run("q")


def test_a_run_has_its_log_files_and_counts(client, tmp_path):
    client.add_many("q", [1, 2])
    (tmp_path / "shot.png").write_bytes(b"x" * 600_000)
    with client.start_run("q") as run:
        run.log("one", "two", level="warning")
        run.attach(tmp_path / "shot.png")
        run.attach(b"abc", "notes.txt")
        client.lock("q", run=run)[0].fail("no")
        client.worker("q", drain=True, run=run).run(lambda item: item.run.log("three"))
    info = client.call("run.show", run=run.id)
    assert (info["result"], info["counts"]["ok"], info["counts"]["failed"]) == ("success", 1, 1)
    files = {file["name"]: file["bytes"] for file in info["files"]}
    assert files == {"shot.png": 600_000, "notes.txt": 3}
    lines = [(line["level"], line["text"]) for line in client.call("run.log", run=run.id)["lines"]]
    assert lines == [("warning", "one"), ("warning", "two"), ("info", "three")]


@pytest.mark.parametrize(("code", "result"), [(0, "success"), ("é" * 50_000, "failure")], ids="ab")
def test_an_exit_ends_the_run_as_its_code_says(client, code, result):
    with pytest.raises(SystemExit), client.start_run() as run:
        sys.exit(code)
    assert client.call("run.show", run=run.id)["result"] == result


def test_a_needless_run_is_removed(client):
    with client.start_run() as run:
        run.needless()
    with pytest.raises(botq.Refused) as refusal:
        client.call("run.show", run=run.id)
    assert refusal.value.code == "not_found"


def test_an_operator_stops_a_workers_own_run(broker, client, until):
    def handle(item):
        broker.call("POST", f"/v1/runs/{item.run.id}/stop")
        until(lambda: item.run.stop_requested)

    client.add_many("q", [1, 2])
    assert client.worker("q", run=True).run(handle) == botq.Summary(completed=1)
    assert [run["state"] for run in client.call("run.list")["runs"]] == ["ended"]
