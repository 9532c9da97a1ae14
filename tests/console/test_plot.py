"""A learned monitor's plot, in a broker whose wall clock is moved on."""

import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

SHIM = Path(__file__).parents[1] / "tests/supervise/set_clock.c"
QUARTER = 15 * 60
WEEK = 7 * 86_400


@pytest.fixture
def broker(start_broker, tmp_path):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "shim.so", SHIM], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(tmp_path / "shim.so"))
        patch.setenv("CLOCK_LINK", str(tmp_path / "link"))
        return start_broker()


def pass_to(broker, folder, then):
    """Returns once the monitor has taken in what was done before."""
    (folder / "next").symlink_to(str(then - int(time.time())))
    (folder / "next").replace(folder / "link")
    for _ in range(600):
        until = broker.call("GET", "/v1/monitors/usual")["learned_until"]
        if until and datetime.fromisoformat(until).timestamp() >= then:
            return
        time.sleep(0.1)
    raise AssertionError("the monitor did not look")


def test_last_week_is_the_line_and_this_week_the_bars(broker, jobs, user, tmp_path):
    monitor = {"kind": "learned", "queue": "jobs", "time_zone": "UTC"}
    broker.call("PUT", "/v1/monitors/usual", {"monitor": monitor})
    hour = (int(time.time()) // 3600 + 2) * 3600
    for week, count in enumerate([40, 10]):
        for quarter in range(-1, 5):
            pass_to(broker, tmp_path, hour + week * WEEK + quarter * QUARTER)
            if quarter == 1:
                jobs.add(*(f"{week}-{number}" for number in range(count)))
                jobs.fail(count, "no such customer")

    page = user("vera", {"role": "viewer"}).open("/monitors/usual")
    expect(page.locator(".plot title", has_text="10 failed")).to_contain_text("40 expected")
    expect(page.locator(".plot .scale span").first).to_have_text("40")
    bars, line = (page.locator(f".plot path.{name}").last for name in ["bad", "expected"])
    assert "V75.0" in bars.get_attribute("d")
    assert " 0.0h1" in line.get_attribute("d")
