"""Steps, related items, attachments, reprocessing and flow control."""

import base64

import pytest
from playwright.sync_api import expect


@pytest.fixture
def invoices(make_queue):
    """Its one item has failed at the second of three steps."""
    queue = make_queue("invoices", steps=["read", "check", "pay"])
    queue.add("INV-1")
    queue.work("complete", result={"sum": 7}, reports=[{"name": "pages"}, {"name": "scanned"}])
    queue.fail(1, "the sums differ")
    return queue


def test_an_item_is_retried_at_its_step_and_then_started_over(admin, invoices):
    steps = admin.open("/queues/invoices/items/1").locator(".step-list > li")
    expect(steps.locator("> header > strong")).to_have_text(["read", "check", "pay"])
    expect(steps.first.locator("dd")).to_have_text("7")
    admin.press("Retry this step")
    admin.dialog.get_by_label("scanned").check()
    admin.submit()
    expect(steps.nth(1)).to_contain_text("Pending")
    item = invoices.item(1)
    assert (item["step"], [report["name"] for report in item["reports"]]) == ("check", ["pages"])

    invoices.fail(1, "they still differ")
    admin.press("Start over")
    admin.submit()
    expect(steps.first).to_contain_text("Pending")
    assert invoices.item(1)["step"] == "read"


def test_a_step_is_passed_by_hand(admin, invoices):
    steps = admin.open("/queues/invoices/items/1").locator(".step-list > li")
    admin.press("Pass by hand")
    admin.submit({"Result": '{"sum": 7.10}'})
    expect(steps.nth(1)).to_contain_text("Passed by hand")
    expect(steps.nth(1).locator("dd")).to_have_text("7.10")
    assert (invoices.item(1)["state"], invoices.item(1)["step"]) == ("pending", "pay")


def test_parent_and_child_link_both_ways_but_not_into_a_hidden_queue(admin, user, jobs, make_queue):
    make_queue("letters")
    jobs.add("order")
    jobs.work("complete", follow_ups=[{"queue": "letters", "item": {"key": "thanks", "data": 1}}])
    page = admin.open("/queues/jobs/items/1")
    admin.fact("Follow-up").get_by_role("link", name="thanks").click()
    expect(page.locator("h1")).to_have_text("thanks")
    admin.fact("Parent").get_by_role("link", name="order").click()
    expect(page.locator("h1")).to_have_text("order")

    viewer = user("vic", {"role": "viewer", "queue": "jobs"})
    viewer.open("/queues/jobs/items/1")
    expect(viewer.fact("Follow-up")).to_have_text("In a queue that you cannot see")


def test_an_attached_page_is_saved_and_never_shown(admin, jobs):
    content = b"<script>document.title = 'ran'</script>\xff"
    file = {"name": "Prüfung.html", "data_base64": base64.b64encode(content).decode()}
    jobs.add("a")
    jobs.work("complete", files=[file], signals=[{"name": "odd", "message": "two totals"}])
    page = admin.open("/queues/jobs/items/1")
    expect(admin.fact("odd")).to_contain_text("two totals")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Prüfung.html").click()
    assert saved.value.path().read_bytes() == content
    headers = page.request.get(saved.value.url).headers
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''Pr%C3%BCfung%2Ehtml"
    assert headers["content-type"] == "application/octet-stream"


def test_an_edited_reprocessing_shows_its_difference_from_the_original(broker, admin, jobs):
    data = '{"sum": 2455.00, "no": 12345678901234567890123, "lines": [{"text": "a"}]}'
    body = f'{{"items": [{{"key": "INV-1", "data": {data}}}]}}'
    broker.send("POST", f"{jobs.path}/items", body.encode())
    jobs.fail(1, "no such order")
    page = admin.open("/queues/jobs/items/1")
    page.get_by_role("link", name="Reprocess").click()
    cells = page.locator(".difference td")
    expect(page.locator(".difference")).to_contain_text("are the same")

    edited = data.replace("2455.00", "2455.0").replace("123,", "124,").replace('"a"', '"<b>"')
    page.get_by_role("textbox", name="Data").fill(edited)
    page.get_by_role("textbox", name="Headers").fill('{"fixed": "yes"}')
    page.get_by_label("Comment").fill("a typing error")
    difference = [
        *["data.sum", "2455.00", "2455.0"],
        *["data.no", "12345678901234567890123", "12345678901234567890124"],
        *["data.lines[0].text", '"a"', '"<b>"'],
        *["headers.fixed", "none", '"yes"'],
    ]
    expect(cells).to_have_text(difference)
    admin.press("Reprocess")
    expect(admin.fact("Id")).to_have_text("2")
    expect(cells).to_have_text(difference)
    assert f'"data":{edited}'.encode() in broker.send("GET", f"{jobs.path}/items/2")
    assert f'"data":{data}'.encode() in broker.send("GET", f"{jobs.path}/items/1")

    # A further run starts from this one, and is still compared with the original.
    jobs.fail(1, "no such order")
    page.get_by_role("link", name="Reprocess").click()
    page.get_by_role("textbox", name="Key").fill("INV-2")
    expect(cells).to_have_text(["key", "INV-1", "INV-2", *difference])
    admin.press("Reprocess")
    admin.fact("Original").get_by_role("link").click()
    expect(admin.fact("Reprocessing").get_by_role("link")).to_have_text(["INV-1", "INV-2"])
    rows = admin.open("/queues/jobs/statistics").locator(".tallies tbody tr")
    expect(rows).to_have_text(["Failed, now or earlier1", "Reprocessed1", "Unresolved1"])


def test_groups_and_times_have_columns_and_filters(admin, jobs):
    jobs.add("plain")
    jobs.add("overdue", group="north", due="2001-01-01T12:00:00Z")
    jobs.add("fleeting", group="south", expires="2099-03-10T12:00:00Z")
    page = admin.open("/queues/jobs")
    expect(admin.rows.filter(has_text="overdue")).to_contain_text("Late")
    page.get_by_label("Filter by group").fill("south")
    page.keyboard.press("Enter")
    expect(admin.keys).to_have_text(["fleeting"])
    for query, key in [("due=<today", "overdue"), ("expires=>today", "fleeting")]:
        admin.open(f"/queues/jobs?{query}")
        expect(admin.keys).to_have_text([key])


def test_steps_schema_sample_and_limits_are_set_in_the_form(admin, make_queue):
    queue = make_queue("invoices", steps=["scan", {"name": "read", "lease": "5m"}])
    page = admin.open("/queues/invoices/settings")
    page.get_by_role("button", name="Remove").first.click()
    admin.press("Add a step")
    added = page.locator(".entry").last
    added.get_by_label("Step name").fill("pay")
    added.get_by_label("Repeatable").select_option("no")
    added.get_by_label("Four eyes").check()
    for label, text in [("Sample", "5%"), ("Max rate", "100/1m"), ("Schema", '{"type": "object"}')]:
        page.get_by_role("textbox", name=label).fill(text)
    admin.press("Save")
    expect(admin.toast).to_have_text("Saved.")
    steps = [
        {"name": "read", "lease": "5m"},
        {"name": "pay", "repeatable": False, "four_eyes": True},
    ]
    wanted = {"steps": steps, "sample": "5%", "max_rate": "100/1m", "schema": {"type": "object"}}
    assert wanted.items() <= queue.show().items()

    # The form shows what was saved, and sends it again with the next change to a step.
    page.locator(".entry").first.get_by_label("Attempts").fill("2")
    with page.expect_response(lambda reply: reply.request.method == "PATCH"):
        admin.press("Save")
    assert queue.show()["steps"] == [steps[0] | {"attempts": 2}, steps[1]]
