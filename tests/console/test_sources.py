"""Sources, against librdkafka's mock cluster."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import expect

MARKUP = "<img src=x class=planted>"


@pytest.fixture
def kafka() -> Any:
    cluster = runpy.run_path(str(Path(__file__).parent.parent / "kafka/cluster.py"))["Cluster"](1)
    cluster.create("orders", 2)
    return cluster


@pytest.fixture
def broker(start_broker: Callable[..., Any], kafka: Any, tmp_path: Path) -> Any:
    tables = (f"[kafka.{name}]\nbrokers = '{kafka.addresses}'\n" for name in ("main", "spare"))
    (tmp_path / "botq.toml").write_text("".join(tables))
    return start_broker("--config", str(tmp_path / "botq.toml"))


def save(broker: Any, name: str, **changes: str) -> None:
    source = {"connection": "main", "topic": "orders", "queue": "jobs"} | changes
    broker.call("PUT", f"/v1/sources/{name}", {"source": source})


def test_a_source_is_made_searched_and_its_record_repaired(
    admin: Any, jobs: Any, kafka: Any
) -> None:
    records = [{"key": "good", "value": "1"}, {"key": MARKUP, "value": "{"}, {"key": "test"}]
    kafka.produce("orders", [*records, {"partition": 1, "key": "far", "value": "4"}], {})
    page = admin.open("/sources")
    page.get_by_role("link", name="New source").click()
    for label, value in [("Name", "shop"), ("Topic", "orders"), ("Queue", "jobs")]:
        page.get_by_role("textbox", name=label, exact=True).fill(value)
    page.get_by_label("Filter").fill("kee!=test")
    admin.press("Save")
    expect(page.locator(".outcome")).to_contain_text("term 1")
    page.get_by_label("Filter").fill("key!=test")
    admin.press("Save")

    rows = page.locator(".records tbody tr")
    expect(rows).to_have_count(3)
    expect(page.get_by_text("Active, with failures")).to_be_visible()
    page.get_by_role("link", name="Passed over").click()
    expect(rows).to_contain_text(["Term 1"])
    page.get_by_role("link", name="All", exact=True).click()
    expect(rows).to_have_count(3)
    page.get_by_role("searchbox", name="Partition").fill("0")
    page.get_by_role("searchbox", name="Offset").fill(">0")
    admin.press("Find")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(["not JSON"])
    expect(page.locator(".planted")).to_have_count(0)

    rows.get_by_role("link").click()
    expect(admin.fact("Record")).to_have_text("orders, partition 0, offset 1, by shop")
    page.goto(page.url + "/reprocess")
    page.get_by_role("textbox", name="Data").fill("{}")
    admin.press("Reprocess")
    page.wait_for_url("**/items/4")
    for _ in range(3):
        jobs.work("complete")
    admin.open("/sources")
    expect(admin.rows.locator("td.number")).to_have_text(["0", "1", "1"])
    expect(admin.rows.locator(".badge")).to_have_text(["Active"])


def test_sources_are_filtered_switched_and_brought_past_a_lost_offset(
    admin: Any, user: Callable[..., Any], broker: Any, jobs: Any, kafka: Any
) -> None:
    for value in "123":
        kafka.produce("orders", [{"value": value}], {})
    kafka.delete_before("orders", 0, 2)
    save(broker, "late", start="0:0")
    save(broker, "shop", connection="spare", start="latest")
    page = admin.open("/sources")
    page.locator("#source-shop").get_by_role("button", name="Stop").click()
    expect(page.locator("#source-shop .badge")).to_have_text("Inactive")
    page.get_by_role("link", name="spare").click()
    expect(admin.keys).to_have_text(["shop"])
    admin.press("Start")
    expect(page.locator("#source-shop .badge")).to_have_text("Active")

    viewer = user("vic", {"role": "viewer"})
    viewer.open("/sources")
    expect(viewer.keys).to_have_text(["late", "shop"])
    expect(viewer.button("Stop")).to_have_count(0)

    admin.open("/sources").get_by_role("link", name="Error").click()
    expect(admin.keys).to_have_text(["late"])
    admin.keys.click()
    expect(page.locator(".notice")).to_contain_text("offsets 0 to 1 of partition 0")
    admin.press("Skip lost records")
    admin.submit()
    expect(admin.fact("Lost offsets")).to_have_text("2")
    expect(page.locator(".records tbody tr")).to_have_count(1)
    assert jobs.item(1)["data"] == 3
