"""Steps, people, follow-ups and flow control."""

from datetime import UTC, datetime
from decimal import Decimal

import botq


def test_each_step_has_its_own_bots_and_the_earlier_results(broker, client, stored):
    broker.call("PATCH", "/v1/queues/q", {"steps": ["read", "check", "post"]})
    client.add("q", 1)
    assert client.lock("q", steps="check") == []
    worker = client.worker("q", steps="read", drain=True)
    assert worker.run(lambda item: Decimal("2455.00")) == botq.Summary(completed=1)

    (item,) = client.lock("q", steps=["check", "post"])
    assert (item.step, item.earlier) == (
        "check",
        {"read": ("read", "tester", "ok", b"2455.00", None)},
    )
    assert str(item.earlier["read"].json()) == "2455.00"
    assert item.finish("nothing to post").state == "completed"
    assert stored()["result"] == "nothing to post"


def test_a_reservation_uses_an_attempt_once_it_is_started(client, stored):
    client.add("q", 1)
    (item,) = client.lock("q", reserve=True)
    assert item.reserved
    assert stored()["reserved"]
    item.start()
    assert not stored().get("reserved")
    assert item.complete().state == "completed"


def test_a_worker_asks_for_approval_and_gets_the_item_again(broker, client, stored):
    def post(item):
        if item.approval is None:
            return item.ask_approval("over the limit")
        return item.approval.at.year

    client.add("q", 1)
    assert client.worker("q", drain=True).run(post) == botq.Summary(review=1)
    assert (stored()["kind"], stored()["review_reason"]) == ("approval", "over the limit")
    broker.call("POST", "/v1/queues/q/items/approve", {"ids": [1]})
    assert client.worker("q", drain=True).run(post) == botq.Summary(completed=1)
    assert stored()["result"] == int(stored()["approval"]["at"][:4])


def test_an_item_is_handed_to_a_person(client, stored):
    client.add("q", 1)
    assert client.lock("q")[0].manual("no such supplier").state == "review"
    assert (stored()["kind"], stored()["review_reason"]) == ("manual", "no such supplier")


def test_an_outcome_adds_follow_ups(broker, client):
    def post(item):
        item.complete(follow_ups=[("mail", {"to": "a"}), ("mail", botq.NewItem(2, key="K"))])

    broker.call("PUT", "/v1/queues/mail")
    client.add_many("q", [0, 0])
    client.lock("q")[0].complete()
    assert client.worker("q", drain=True).run(post) == botq.Summary(completed=1)
    children = [client.lock("mail", wait="1m")[0] for _ in range(2)]
    assert [(child.json(), child.key, child.parent) for child in children] == [
        ({"to": "a"}, None, 2),
        (2, "K", 2),
    ]


def test_a_returned_item_has_a_successor(client, stored):
    client.add("q", 1)
    assert client.lock("q")[0].return_("1ms", reason="too early", data=2).state == "cancelled"
    (successor,) = client.lock("q", wait="1m")
    assert (successor.json(), successor.parent, stored()["returned"]) == (2, 1, True)


def test_reports_signals_and_files_are_kept(broker, client, stored, tmp_path):
    (tmp_path / "shot.png").write_bytes(b"picture")
    client.add("q", 1)
    (item,) = client.lock("q")
    item.report("rounded", "0.01")
    item.signal("slow_ledger", "took a minute")
    item.attach(tmp_path / "shot.png")
    item.attach(b"abc", "notes.txt")
    item.release()
    assert client.lock("q")[0].reports == {"rounded": "0.01"}
    files = [(file["name"], file["bytes"]) for file in stored()["files"]]
    assert files == [("shot.png", 7), ("notes.txt", 3)]
    assert b"slow_ledger" in broker.send("GET", "/v1/events?type=item_signal")


def test_groups_due_times_and_expiry(client, stored, until):
    due = datetime(2999, 1, 1, tzinfo=UTC)
    client.add_many("q", [botq.NewItem(number, group="acme", due=due) for number in (1, 2)])
    client.add("q", 3, defer="1h", expires="1ms")
    assert [(item.id, item.group, item.due) for item in client.lock("q", max=9)] == [
        (1, "acme", due)
    ]
    until(lambda: stored(3)["state"] == "cancelled")
