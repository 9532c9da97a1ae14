import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import botq
import pytest
from botq import Action, NewItem


def test_an_item_comes_out_with_all_its_fields(client, stored):
    options = {"key": "K", "tags": ["a", "b"], "headers": {"z": "1", "a": "2"}, "status": "new"}
    assert client.add("q", [1], priority="high", **options).id == 1
    (item,) = client.lock("q", lease=timedelta(hours=2))
    assert {name: getattr(item, name) for name in options} == options
    assert (item.queue, item.id, item.data, item.priority) == ("q", 1, b"[1]", "high")
    assert (item.attempt, item.last_failure, item.lost, item.run) == (1, None, False, None)
    assert timedelta(hours=1) < item.lease_ends - datetime.now(UTC) <= timedelta(hours=2)

    assert item.complete({"paid": True}, warning=True, code="LATE").state == "completed"
    done = stored()
    assert (done["kind"], done["result"], done["result_code"]) == (
        "warning",
        {"paid": True},
        "LATE",
    )
    assert done["last"]["by"] == "tester"


def test_adds_name_duplicates_conflicts_and_bad_items(client):
    client.add("q", 1, key="K")
    assert client.add("q", 1, key="K").outcome == "duplicate"
    items = [NewItem(2, key="K"), NewItem(3, key="k" * 2000), 4]
    for add in (lambda: client.add("q", 2, key="K"), lambda: client.add_many("q", items[::2])):
        with pytest.raises(botq.Refused) as refusal:
            add()
        assert refusal.value.code == "conflict"
    answers = client.add_many("q", iter(items), partial=True)
    assert [(one.outcome, one.id, one.error and one.error.code) for one in answers] == [
        ("conflict", None, "conflict"),
        ("refused", None, "limit_exceeded"),
        ("added", 2, None),
    ]
    assert client.add_many("q", []) == client.complete_many([]) == []


def test_locks_are_narrowed_and_say_why_they_are_empty(broker, client):
    broker.call("PUT", "/v1/queues/other")
    assert client.lock("q").reason == "empty"
    due = datetime(2999, 1, 1, tzinfo=UTC)
    client.add("q", 0, defer=due)
    locked = client.lock("q", wait="10ms")
    assert (locked, locked.reason, locked.next_due) == ([], "deferred", due)

    client.add_many("other", [1, NewItem(2, key="K"), NewItem(3, tags=["t"]), 4, 5])
    assert client.lock("other", key="none").reason == "no_match"
    for narrowing, ids in ({"key": "K"}, [2]), ({"tags": "t"}, [3]), ({"id": 4}, [4]), ({}, [1, 5]):
        locked = client.lock(["q", "other"], max=9, **narrowing)
        assert [(item.queue, item.id) for item in locked] == [("other", id) for id in ids]


def test_the_holders_calls(broker, client, stored):
    broker.call("PATCH", "/v1/queues/q", {"attempts": 3, "backoff": "1ms"})
    client.add("q", 1)
    (item,) = client.lock("q")
    assert item.extend("3h").until > datetime.now(UTC) + timedelta(hours=2)
    item.update(status="half", data=b"2", tags=["t"], priority="low")
    assert item.release().state == "pending"
    with pytest.raises(botq.LockLost) as refusal:
        item.complete()
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert (copy.code, copy.may_have_taken_effect) == ("lock_lost", False)

    (item,) = client.lock("q")
    assert (item.status, item.data, item.tags, item.priority) == ("half", b"2", ["t"], "low")
    item.defer(timedelta(milliseconds=1))
    client.lock("q", wait="1m")[0].fail("down")
    (item,) = client.lock("q", wait="1m")
    assert (item.attempt, item.last_failure) == (2, ("system", "down"))
    assert item.fail("bad", business=True).state == "failed"
    assert stored()["kind"] == "business"


def test_one_call_settles_many_and_a_refusal_is_not_overlooked(client):
    client.add_many("q", range(5))
    a, b, c, d, e = client.lock("q", max=5)
    actions = [(a, Action.fail("no")), (b.token, Action.defer("1h")), (c, Action.release())]
    assert [one.state for one in client.settle(actions)] == ["failed", "deferred", "pending"]
    with pytest.raises(botq.PartlyRefused, match="1 of 3") as refusal:
        client.complete_many([d, a, e])
    first, second, third = refusal.value.answers
    assert (first.state, second.code, third.state) == ("completed", "lock_lost", "completed")
    assert refusal.value.may_have_taken_effect


@pytest.mark.parametrize(
    ("options", "kind", "advice"),
    [
        ({"defer": "soon"}, botq.Refused, "span such as 30s"),
        ({"defer": 30}, TypeError, "timedelta"),
        ({"defer": datetime(2999, 1, 1)}, botq.Refused, "time zone"),
        ({"defer": timedelta(days=-1)}, ValueError, "negative"),
        ({"priority": "urgent"}, botq.Refused, "highest, higher"),
        ({"tags": "urgent"}, TypeError, "str"),
        ({"tag": "urgent"}, TypeError, "tag"),
    ],
)
def test_a_bad_argument_is_explained(options, kind, advice):
    with pytest.raises(kind, match=advice):
        NewItem(1, **options)


def test_one_items_data_is_not_taken_for_many(client):
    for data in {"a": 1}, "text", b"bytes":
        with pytest.raises(TypeError, match="list of items"):
            client.add_many("q", data)


def test_a_custom_event_is_kept(broker, client):
    client.emit("closed", {"month": 3}, queue="q")
    (event,) = broker.call("GET", "/v1/events?type=custom")["events"]
    assert (event["subject"], event["queue"], event["details"]) == ("closed", "q", {"month": 3})


def test_other_threads_run_while_a_lock_waits(client, until):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.lock, "q", wait="1m")
        until(lambda: client.call("status")["waiting_locks"])
        client.add("q", 1)
        assert len(waiting.result()) == 1


def test_a_call_outlasts_a_restart(broker, client):
    client.add("q", 1)
    (item,) = client.lock("q")
    broker.kill()
    with ThreadPoolExecutor() as pool:
        completing = pool.submit(item.complete)
        broker.restart()
        assert completing.result().state == "completed"


def test_trouble_with_connecting_has_its_own_exceptions(broker, client):
    with pytest.raises(botq.ConfigError, match="botq://HOST:PORT"):
        botq.connect("localhost")
    with pytest.raises(botq.Refused) as refusal:
        botq.connect(broker.url, token="wrong")
    assert refusal.value.code == "unauthenticated"
    client.close()
    with pytest.raises(botq.Error, match="closed"):
        client.lock("q")
    broker.kill()
    with pytest.raises(botq.Unreachable):
        botq.connect(broker.url, token=broker.bot_token)


def test_of_several_addresses_the_one_that_answers_is_used(start_broker):
    dead, living = start_broker(), start_broker()
    dead.kill()
    with botq.connect(f"{dead.url},{living.url}", token=living.bot_token) as client:
        assert client.ok_to_run()


def test_tls_needs_a_trusted_authority(start_broker):
    broker = start_broker("--tls")
    assert broker.url.startswith("botqs://")
    with botq.connect(broker.url, token=broker.bot_token, ca=broker.data / "ca.pem") as client:
        assert client.ok_to_run()
    with pytest.raises(botq.Unreachable, match="no secure connection"):
        botq.connect(broker.url, token=broker.bot_token)


def test_a_local_token_is_found_and_the_bot_is_named_after_its_script(client, script, stored):
    client.add("q", 1)
    bot = script("del os.environ['BOTQ_TOKEN']; botq.connect().lock('q')[0].complete()")
    assert bot.ending() == (0, "")
    assert stored()["last"]["by"].startswith("bot@")
