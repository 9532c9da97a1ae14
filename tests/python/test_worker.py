"""What becomes of an item for each thing that a handler can do."""

import asyncio
import contextlib
import ctypes
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import botq
import pytest
from botq import Summary


@pytest.fixture(params=[1, 3], ids=["inline", "threads"])
def work(request, client):
    """Drains `q`, which has one item."""
    client.add("q", {"amount": 1})
    return client.worker("q", drain=True, concurrency=request.param).run


def test_the_returned_value_is_the_result(work, stored):
    assert work(lambda item: item.json()) == Summary(completed=1)
    assert stored()["result"] == {"amount": 1}


def test_an_exception_fails_the_item_with_its_place_and_cause(work, stored, caplog):
    def post(item):
        try:
            item.json()["total"]
        except KeyError as error:
            raise ValueError("no file \udcff") from error

    assert work(post) == Summary(failed=1)
    line = post.__code__.co_firstlineno
    assert (stored()["kind"], stored()["last"]["reason"]) == (
        "system",
        f"ValueError: no file \\udcff (test_worker.py:{line + 4} in post); "
        f"caused by KeyError: 'total' (test_worker.py:{line + 2} in post)",
    )
    assert "Traceback" in caplog.text
    caplog.clear()


def test_business_errors_and_bad_data_are_not_retried(broker, client, work, stored):
    def post(item):
        raise botq.BusinessError(f"too little: {item.json()['amount']}")

    broker.call("PATCH", "/v1/queues/q", {"attempts": 3})
    client.add("q", b"\xff")
    assert work(post) == Summary(failed=2)
    assert (stored(1)["kind"], stored(1)["last"]["reason"]) == ("business", "too little: 1")
    assert "not JSON" in stored(2)["last"]["reason"]


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def throw(error):
    raise error


def swallow_a_refused_outcome(item):
    with contextlib.suppress(botq.Refused):
        item.fail("x" * 100_000)


@pytest.mark.parametrize(
    ("handler", "reason"),
    [
        (lambda item: {1, 2}, "result cannot be encoded"),
        (lambda item: ValueError("returned, not raised"), "result cannot be encoded"),
        (lambda item: b"x" * (9 << 20), "above the limit"),
        (lambda item: throw(Unprintable()), "Unprintable"),
        (lambda item: throw(ValueError("é" * 100_000)), "[cut]"),
        (lambda item: throw(ExceptionGroup("some", [KeyError("k")])), "KeyError: 'k'"),
        (lambda item: throw(StopIteration()), "StopIteration"),
        (swallow_a_refused_outcome, "did not go through"),
    ],
)
def test_mishaps_fail_the_item(client, stored, handler, reason):
    client.add("q", 1)
    assert client.worker("q", drain=True).run(handler) == Summary(failed=1)
    assert reason in stored()["last"]["reason"]


def test_a_handlers_own_outcome_stands(client, work, stored):
    def handle(item):
        match item.id:
            case 1:
                return item.defer("1h")
            case 2:
                item.fail("no", business=True)
            case 3:
                item.complete("mine")
                raise ValueError
            case 4:
                client.settle([(item, botq.Action.fail("no"))])
            case 5:
                item.update(status="half")

    client.add_many("q", range(4))
    assert work(handle) == Summary(completed=2, failed=2, deferred=1)
    states = [stored(id)["state"] for id in range(1, 6)]
    assert states == ["deferred", "failed", "completed", "failed", "completed"]
    assert [stored(id)["last"]["event"] for id in range(1, 5)] == ["attempt"] * 4


async def coroutine(item):
    return 1


def generator(item):
    yield


async def async_generator(item):
    yield


@pytest.mark.parametrize("handler", [coroutine, generator, async_generator, lambda item: Future()])
def test_a_handler_that_puts_off_its_work_completes_nothing(client, stored, handler):
    client.add_many("q", [1, 2])
    with pytest.raises(TypeError, match=r"asyncio\.run"):
        client.worker("q", drain=True).run(lambda item: handler(item))
    assert (stored(1)["state"], stored(2)["attempt"]) == ("failed", 0)


def test_an_async_handler_is_refused_before_anything_is_locked(work, stored):
    for handler in coroutine, generator, async_generator:
        with pytest.raises(TypeError, match="async or a generator"):
            work(handler)
    assert stored()["attempt"] == 0
    assert work(lambda item: asyncio.run(coroutine(item))) == Summary(completed=1)


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
def test_an_exit_fails_the_item_and_is_passed_on(work, stored, kind):
    with pytest.raises(kind):
        work(lambda item: throw(kind()))
    assert stored()["state"] == "failed"
    assert kind.__name__ in stored()["last"]["reason"]


def test_handlers_run_together_or_on_the_calling_thread(client):
    client.add_many("q", range(8))
    together = threading.Barrier(4, timeout=60)
    worker = client.worker("q", drain=True, concurrency=4)
    assert worker.run(lambda item: together.wait()) == Summary(completed=8)

    client.add("q", 1)
    threads = []
    client.worker("q", drain=True).run(lambda item: threads.append(threading.current_thread()))
    assert threads == [threading.current_thread()]


def test_leases_are_renewed_while_the_handler_holds_the_gil(client):
    def hold(item):
        # The functions of a PyDLL are called with the GIL held.
        ctypes.PyDLL(None).sleep(7)

    client.add("q", 1)
    assert client.worker("q", drain=True, lease="3s").run(hold) == Summary(completed=1)


def test_a_handler_learns_that_its_lock_is_lost(broker, client, until):
    def handle(item):
        broker.admin("item", "abort", "q", "--id", "1", "--yes")
        until(lambda: item.lost)
        seen.append(item.id)

    seen = []
    client.add("q", 1)
    assert client.worker("q", drain=True, lease="4s").run(handle) == Summary(lost=1)
    assert seen == [1]


def test_another_thread_stops_a_worker_of_several_queues(broker, client, until):
    broker.call("PUT", "/v1/queues/other")
    for queue in "q", "other":
        client.add_many(queue, [0, botq.NewItem(1, tags=["mine"])])
    worker, seen = client.worker(["q", "other"], tags="mine"), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(worker.run, lambda item: seen.append((item.queue, item.id)))
        try:
            until(lambda: len(seen) == 2)
        finally:
            worker.stop()
        assert running.result() == Summary(completed=2)
    assert sorted(seen) == [("other", 2), ("q", 2)]


def test_a_worker_that_cannot_work_raises(broker, client, work):
    with pytest.raises(botq.Refused, match="at least 1"):
        client.worker("q", concurrency=0).run(print)
    with pytest.raises(botq.Refused) as refusal:
        client.worker("missing").run(print)
    assert refusal.value.code == "unknown_queue"
    broker.admin("queue", "pause", "q")
    with pytest.raises(botq.Halted, match="paused"):
        work(print)
