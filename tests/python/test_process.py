"""Signals, exits and forks, each in a program of its own."""

import signal

import pytest

WORKER = """
    def handle(item):
        print("started")
        sys.stdin.readline()

    worker = client.worker("q", concurrency={}, lease="2s")
    stop = worker.stop
    worker.stop = lambda: (stop(), os.write(1, b"stopping\\n"))
    print(worker.run(handle).completed)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""


def waiting_locks(client):
    return client.call("status")["waiting_locks"]


def test_ctrl_c_ends_a_waiting_lock(client, script, until):
    bot = script("""
        try:
            client.lock("q", wait="10m")
        except KeyboardInterrupt:
            print("interrupted")
            sys.stdin.readline()
    """)
    until(lambda: waiting_locks(client))
    bot.send_signal(signal.SIGINT)
    bot.says("interrupted")
    until(lambda: not waiting_locks(client))
    client.add("q", 1)
    assert client.lock("q")[0].attempt == 1


@pytest.mark.parametrize("concurrency", [1, 2])
def test_ctrl_c_stops_an_idle_worker(client, script, until, concurrency):
    bot = script(WORKER.format(concurrency))
    until(lambda: waiting_locks(client))
    bot.send_signal(signal.SIGINT)
    assert bot.ending() == (0, "stopping\n0\n")


@pytest.mark.parametrize(("concurrency", "number"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_signal_lets_the_running_handler_finish(client, script, stored, concurrency, number):
    client.add("q", 1)
    bot = script(WORKER.format(concurrency))
    bot.says("started")
    bot.send_signal(number)
    bot.says("stopping")
    client.add("q", 2)
    bot.stdin.close()
    assert bot.ending() == (0, "1\n")
    assert (stored(1)["state"], stored(2)["state"]) == ("completed", "pending")


@pytest.mark.parametrize(("concurrency", "outcome"), [(1, "system"), (2, "expired")])
def test_a_second_ctrl_c_does_not_wait(client, script, stored, until, concurrency, outcome):
    client.add("q", 1)
    bot = script(WORKER.format(concurrency).replace("sys.stdin.readline()", "os.read(0, 1)"))
    bot.says("started")
    bot.send_signal(signal.SIGINT)
    bot.says("stopping")
    bot.send_signal(signal.SIGINT)
    assert bot.ending() == (-signal.SIGINT, "")
    until(lambda: stored()["state"] == "failed")
    assert stored()["last"]["outcome"] == outcome


def test_the_interpreter_exits_past_a_worker_and_completes_nothing(client, script, stored, until):
    client.add("q", 1)
    bot = script("""
        started = threading.Event()
        worker = client.worker("q", concurrency=2, lease="2s")
        handle = lambda item: (started.set(), time.sleep(600), None)[-1]
        threading.Thread(target=worker.run, args=[handle], daemon=True).start()
        started.wait()
    """)
    assert bot.ending() == (0, "")
    until(lambda: stored()["state"] == "failed")
    assert stored()["last"]["outcome"] == "expired"


def test_forked_children_must_connect_again_and_are_told_apart(client, script):
    bot = script("""
        for number in range(3):
            if os.fork() == 0:
                with client:
                    try:
                        client.add("q", "through the parent's connection")
                    except botq.ConfigError:
                        botq.connect().add("q", number)
                sys.exit()
            assert os.wait()[1] == 0
        client.add("q", 3)
    """)
    assert bot.ending() == (0, "")
    assert [item.json() for item in client.lock("q", max=9)] == [0, 1, 2, 3]


def test_a_handlers_child_cannot_complete_the_item_and_can_be_ended(client, script, stored):
    client.add("q", 1)
    bot = script("""
        def handle(item):
            if os.fork() == 0:
                return "from the child"
            assert os.wait()[1] != 0
            if os.fork() == 0:
                signal.raise_signal(signal.SIGTERM)
                os._exit(0)
            return os.waitstatus_to_exitcode(os.wait()[1])

        client.worker("q", drain=True).run(handle)
    """)
    assert bot.ending() == (0, "")
    assert stored()["result"] == -signal.SIGTERM
