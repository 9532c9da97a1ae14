"""Finding items and acting on them."""

import csv
import json
import re

from playwright.sync_api import expect

EXACT = '{"account":9223372036854775807123, "id": 1234567890123456789,  "sum": 2455.00}'


def filter_by(console, name, text):
    field = console.page.get_by_label(f"Filter by {name}")
    field.fill(text)
    with console.page.expect_navigation():
        field.press("Enter")


def exported(console, entry):
    console.menu("Export")
    with console.page.expect_download() as download:
        console.page.get_by_role("link", name="CSV").nth(entry).click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return [row["key"] for row in csv.DictReader(file)]


def test_filters_are_kept_in_the_address(admin, jobs):
    jobs.add("INV-1", "INV-2", tags=["urgent"])
    jobs.add("INV-3", "CRN-4")
    page = admin.open("/queues/jobs")
    filter_by(admin, "key-contains", "inv")
    filter_by(admin, "tags", "-urgent")
    expect(page).to_have_url(re.compile(r"\?key-contains=inv&tags=-urgent&state=all$"))
    page.reload()
    expect(admin.keys).to_have_text(["INV-3"])
    expect(page.get_by_role("link", name="Pending 1")).to_be_visible()

    filter_by(admin, "attempt", ">x")
    expect(page.locator(".notice")).to_contain_text("not a whole number")
    expect(page.get_by_label("Filter by attempt")).to_have_value(">x")
    page.locator(".chip", has_text="attempt").click()
    expect(admin.keys).to_have_text(["INV-3"])


def test_pages_and_positions(admin, jobs):
    jobs.add(*(f"k{number}" for number in range(1, 30)))
    jobs.add("rush", priority="high")
    page = admin.open("/queues/jobs?state=pending")
    page.get_by_role("navigation", name="Rows on a page").get_by_text("25").click()
    expect(admin.rows).to_have_count(25)
    page.get_by_role("link", name="Next page").click()
    expect(admin.keys).to_have_text(["k26", "k27", "k28", "k29", "rush"])
    expect(admin.rows.locator("td:nth-child(4)")).to_have_text(["27", "28", "29", "30", "1"])


def test_a_selection_and_then_all_matches_are_retried(admin, jobs):
    jobs.add(*(f"k{number}" for number in range(1, 71)))
    jobs.fail(60, "the ledger timed out")
    jobs.fail(10, "no such customer")
    page = admin.open("/queues/jobs/statistics")
    admin.rows.filter(has_text="the ledger timed out").get_by_text("Still failed").click()
    page.get_by_label("Select item 60").check()
    page.get_by_label("Select item 58").click(modifiers=["Shift"])
    admin.press("Retry")
    admin.submit({"Comment": "the ledger is back"})
    expect(admin.toast).to_have_text("3 items retried.")
    last = jobs.item(59)["history"][-1]
    assert (last["event"], last["by"], last["comment"]) == ("retry", "ada", "the ledger is back")

    expect(page.get_by_text("50 of 57 items")).to_be_visible()
    page.get_by_label("Select all rows").check()
    admin.press("Select all 57 matching items")
    admin.press("Retry")
    admin.press("Dry run")
    expect(admin.dialog.get_by_role("alert")).to_have_text("57 items would be retried.")
    assert jobs.show()["counts"]["pending"] == 3
    admin.submit()
    expect(admin.toast).to_have_text("57 items retried.")
    counts = jobs.show()["counts"]
    assert (counts["pending"], counts["failed"]) == (60, 10)


def test_a_refusal_shows_in_the_form_and_keeps_the_selection(admin, jobs):
    jobs.add("a", "b")
    jobs.fail(1, "no such customer")
    admin.open("/queues/jobs").get_by_label("Select all rows").check()
    admin.press("Retry")
    admin.submit()
    expect(admin.dialog.get_by_role("alert")).to_contain_text("pending")
    admin.press("Back")
    admin.press("Drop")
    admin.submit()
    expect(admin.toast).to_contain_text("1 item dropped, 1 skipped.")


def test_data_shows_and_is_edited_byte_for_byte(broker, user, jobs):
    admin = user("ada", {"role": "admin"}, permissions=["clipboard-read", "clipboard-write"])
    admin.open("/queues/jobs")
    admin.press("Add item")
    admin.submit({"Data": EXACT, "Key": "INV 1"})
    expect(admin.rows).to_contain_text(["1234567890123456789"])
    admin.keys.click()
    page = admin.page
    expect(page.locator("dd.code")).to_have_text(
        ["9223372036854775807123", "1234567890123456789", "2455.00"]
    )
    assert page.locator("pre.stored").text_content() == EXACT
    admin.press("Copy key")
    expect(admin.toast).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == "INV 1"

    admin.press("Edit")
    admin.submit({"Data": "{broken"})
    expect(admin.dialog.get_by_role("alert")).to_contain_text("Data: ")
    edited = EXACT.replace("2455.00", "2455.10")
    admin.submit({"Data": edited, "Tags": "checked, eu", "Comment": "wrong sum"})
    expect(page.locator(".timeline li").last).to_contain_text("wrong sum")
    stored = broker.send("GET", f"{jobs.path}/items/1").decode()
    assert f'"data":{edited}' in stored
    assert f'"original_data":{EXACT}' in stored
    assert json.loads(stored)["history"][-1]["reason"] == "data, tags"


def test_text_that_is_no_json_keeps_its_line_ends(broker, admin, jobs):
    broker.call("POST", f"{jobs.path}/items", {"items": [{"data_base64": "CmENCmI="}]})
    page = admin.open("/queues/jobs/items/1")
    assert page.locator("pre.stored").text_content() == "\na\r\nb"
    admin.press("Edit")
    admin.submit({"Status": "seen"})
    expect(admin.toast).to_have_text("1 item edited.")
    assert jobs.item(1)["data_base64"] == "CmENCmI="


def test_all_matches_or_one_page_are_exported(admin, jobs):
    keys = [f"INV-{number}" for number in range(30)]
    jobs.add(*keys, "CRN-1")
    admin.open("/queues/jobs?key-contains=inv&size=25")
    assert exported(admin, 0) == keys
    assert exported(admin, 1) == keys[5:]


def test_a_default_view_and_columns_hold_for_everybody(admin, user, jobs):
    jobs.add("a", "b", data={"sum": "12.50", "customer": {"city": "Graz"}})
    jobs.fail(1, "no such customer")
    admin.open("/queues/jobs?state=failed")
    admin.menu("Views")
    admin.press("Save as a view…")
    admin.submit({"Name": "stuck"})
    admin.menu("stuck")
    admin.press("Open the queue with this view")
    expect(admin.toast).to_have_text("Saved.")
    admin.press("Columns")
    admin.dialog.get_by_label("sum").check()
    admin.submit({"Another field": "customer.city"})
    admin.press("Keep these columns")
    expect(admin.toast).to_contain_text("these columns")

    viewer = user("vic", {"role": "viewer"})
    page = viewer.open("/queues/jobs")
    expect(viewer.rows.locator("td")).to_contain_text(["1", "a", "12.50", "Graz"])
    expect(viewer.rows).to_have_count(1)
    page.get_by_role("link", name="All 2").click()
    expect(viewer.rows).to_have_count(2)

    jobs.add("c", data={"sum": "Graz", "customer": {"city": "Linz"}})
    filter_by(viewer, "data.customer.city", "graz")
    expect(viewer.keys).to_have_text(["b", "a"])
    filter_by(viewer, "data.sum", "99")
    expect(viewer.rows).to_have_count(0)


def test_times_are_in_the_readers_zone(user, jobs):
    jobs.add("a")
    reader = user("kim", {"role": "editor"}, timezone_id="Asia/Tokyo")
    reader.open("/queues/jobs/items/1")
    reader.press("Defer")
    reader.submit({"Until": "2099-03-10 08:30"})
    expect(reader.fact("Deferred until")).to_have_text("10 Mar 2099, 08:30:00")
    assert jobs.item(1)["deferred_until"] == "2099-03-09T23:30:00.000Z"
    reader.open("/queues/jobs?deferred=2099-03-10")
    expect(reader.keys).to_have_text(["a"])
