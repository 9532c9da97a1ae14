"""The review inbox."""

import pytest
from playwright.sync_api import expect

MARKUP = "<img src=x class=planted><b>bold</b>"


def entry(console, key):
    return console.page.locator(".review", has=console.page.get_by_role("link", name=key))


def offered(console, key):
    return entry(console, key).locator("footer [data-opens]")


def decide(console, key, action, fields=None):
    entry(console, key).get_by_role("button", name=action, exact=True).click()
    console.submit(fields)
    expect(entry(console, key)).to_have_count(0)


@pytest.fixture
def waiting(make_queue):
    """One item of each kind, in two queues."""
    payments = make_queue("payments", repeatable=False)
    letters = make_queue("letters", sample="100%")
    payments.add("large", "cut-off")
    payments.work("ask_approval", reason="above the limit")
    payments.work("fail", kind="system", reason="the bank hung up")
    letters.add("picked", "smudged")
    letters.work("complete", result={"sent": "by post"})
    letters.work("manual", reason="the scan is unreadable")
    return payments, letters


def test_each_kind_offers_what_it_and_the_readers_role_allow(admin, user, waiting):
    admin.page.get_by_role("link", name="Review 4").click()
    expect(offered(admin, "large")).to_have_text(["Approve", "Reject", "Cancel"])
    expect(offered(admin, "picked")).to_have_text(["Judge right", "Judge wrong", "Cancel"])
    for key in ["cut-off", "smudged"]:
        expect(offered(admin, key)).to_have_text(["Retry", "Resolve", "Drop", "Cancel"])
    expect(entry(admin, "cut-off")).to_contain_text("the bank hung up")
    expect(entry(admin, "picked")).to_contain_text("by post")
    admin.page.get_by_role("link", name="Manual 1").click()
    expect(admin.page.locator(".review a.subject")).to_have_text(["smudged"])

    viewer = user("vic", {"role": "viewer", "queue": "payments"})
    viewer.page.get_by_role("link", name="Review 2").click()
    expect(viewer.page.locator(".review a.subject")).to_have_text(["large", "cut-off"])
    expect(viewer.page.locator(".review button")).to_have_count(0)


def test_an_editor_approves_one_and_rejects_another(broker, user, jobs):
    body = b'{"items": [{"key": "fine", "data": {"sum": 2455.00, "no": 12345678901234567890123}}]}'
    broker.send("POST", f"{jobs.path}/items", body)
    jobs.add("odd", data={MARKUP: MARKUP})
    jobs.work("ask_approval", reason="above the limit")
    jobs.work("ask_approval", reason=MARKUP)
    editor = user("eve", {"role": "editor", "queue": "jobs"})
    page = editor.open("/review")
    expect(entry(editor, "fine").locator("dd")).to_have_text(["2455.00", "12345678901234567890123"])
    expect(entry(editor, "odd").locator(".question p")).to_have_text(MARKUP)
    expect(page.locator(".planted, main b")).to_have_count(0)

    decide(editor, "fine", "Approve")
    expect(page.locator(".waiting-count")).to_have_text("1")
    assert (jobs.item(1)["state"], jobs.item(1)["approval"]["by"]) == ("pending", "eve")
    decide(editor, "odd", "Reject", {"Reason": "not our order"})
    rejected = jobs.item(2)
    assert (rejected["state"], rejected["last_failure"]["reason"]) == ("dropped", "not our order")
    expect(page.get_by_text("Nothing waits for a person")).to_be_visible()


def test_verdicts_settle_samples_and_are_counted(admin, make_queue):
    letters = make_queue("letters", sample="100%")
    letters.add("good", "better", "poor")
    for _ in range(3):
        letters.work("complete", reports=[{"name": "posted"}])
    admin.open("/review")
    decide(admin, "good", "Judge right")
    decide(admin, "better", "Judge right")
    decide(admin, "poor", "Judge wrong", {"What is wrong": "wrong address"})
    assert [letters.item(id)["state"] for id in (1, 2, 3)] == ["completed", "completed", "failed"]

    rows = admin.open("/queues/letters/statistics").locator(".tallies tbody tr")
    expect(rows).to_contain_text(["posted3", "Taken3", "Judged right2", "Judged wrong1"])


def test_a_failed_item_is_handed_over_and_resolved(broker, admin, jobs):
    jobs.add("stuck")
    jobs.fail(1, "no such customer")
    admin.open("/queues/jobs/items/1")
    admin.press("Hand over")
    admin.submit({"Reason": "book it by hand"})
    expect(admin.toast).to_have_text("1 item handed over.")
    admin.open("/review")
    expect(entry(admin, "stuck")).to_contain_text("book it by hand")
    decide(admin, "stuck", "Resolve", {"Result": '{"booked": 12.50}'})
    assert (jobs.item(1)["state"], jobs.item(1)["by_hand"]) == ("completed", True)
    assert b'"result":{"booked": 12.50}' in broker.send("GET", f"{jobs.path}/items/1")


def test_a_decision_that_comes_second_is_refused_in_place(broker, admin, waiting):
    payments, _ = waiting
    admin.open("/review")
    entry(admin, "large").get_by_role("button", name="Approve").click()
    broker.call("POST", f"{payments.path}/items/reject", {"ids": [1]})
    admin.submit()
    expect(admin.dialog.get_by_role("alert")).to_contain_text("it is dropped")
    assert payments.item(1)["state"] == "dropped"


def test_an_approval_is_for_the_data_that_was_shown(broker, admin, jobs):
    jobs.add("large", data={"sum": 5000})
    jobs.work("ask_approval", reason="above the limit")
    admin.open("/review")
    entry(admin, "large").get_by_role("button", name="Approve", exact=True).click()
    broker.send("POST", f"{jobs.path}/items/edit", b'{"ids": [1], "data": {"sum": 9000}}')
    admin.dialog.get_by_role("button", name="Approve", exact=True).click()
    expect(admin.dialog).to_contain_text("its data has changed since you saw it")

    admin.open("/review")
    expect(entry(admin, "large")).to_contain_text("9000")
    decide(admin, "large", "Approve")
