"""The rule editor, outcomes, and events."""

import pytest
from playwright.sync_api import expect

EVERY_ACTION = [
    {"action": "email", "to": ["admins", "ops@example.com"], "subject": "{id}", "body": "a\nb"},
    {"action": "webhook", "url": "http://127.0.0.1:9/hook", "body": {"id": "{id}", "n": 1}},
    {"action": "request_run", "bot": "b", "queue": "q", "node": "n", "labels": ["x"], "count": 2},
    {"action": "add_item", "queue": "q", "data": "7", "key": "k", "priority": "high"},
    {"action": "pause_queue", "queue": "q", "for": "30m"},
    {"action": "resume_queue", "queue": "q"},
    {"action": "enable_work"},
    {"action": "disable_work"},
    {"action": "toggle_work"},
    {"action": "relaunch_agent", "node": "n"},
    {"action": "start_any_container", "node": "n", "labels": ["x", "y"]},
    {"action": "start_container", "container": "c", "node": "n"},
    {"action": "stop_container", "container": "c"},
    {"action": "restart_broker"},
]


def field(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def test_a_rule_is_made_tried_and_acts(broker, admin, jobs):
    for name in ["scan", "other"]:
        broker.call("POST", f"/v1/commands/{name}", {})
    page = admin.open("/rules")
    page.get_by_role("link", name="New rule").click()
    field(page, "Name").fill("on-scan")
    page.get_by_label("Event or schedule").select_option("remote_command")
    admin.press("Add a condition")
    page.get_by_label("Field", exact=True).fill("subject")
    field(page, "Value").fill("scan")
    admin.press("Add an action")
    page.locator(".entry", has_text="Send an email").first.get_by_label("Remove").click()
    page.locator("[data-chooser=action]").select_option("add_item")
    field(page, "Queue").fill("jobs")
    field(page, "Key").fill("for {subject}")

    admin.press("Try on past events")
    expect(page.locator(".outcome")).to_contain_text("would have acted once")
    expect(page.locator(".trial li")).to_contain_text("for scan")
    assert broker.call("GET", "/v1/rules")["rules"] == []

    admin.press("Save")
    expect(page.locator("h1")).to_have_text("on-scan")
    broker.call("POST", "/v1/commands/scan", {})
    expect(admin.rows).to_contain_text("Done")
    assert jobs.item(1)["key"] == "for scan"
    admin.rows.get_by_role("link", name="Event").click()
    expect(admin.rows.first).to_contain_text("remote_command")

    admin.open("/rules")
    admin.press("Switch off")
    expect(admin.rows.locator(".badge")).to_have_text("Off")


def test_a_refusal_shows_at_the_form_and_a_secret_shows_once(broker, admin):
    taken = {"event": "custom", "actions": [{"action": "enable_work"}]}
    broker.call("PUT", "/v1/rules/taken", {"rule": taken})
    page = admin.open("/new-rule")
    field(page, "Name").fill("taken")
    page.get_by_label("Event or schedule").select_option(label="On a schedule")
    field(page, "Schedule").fill("61 * * * *")
    page.locator("[data-chooser=action]").select_option("webhook")
    field(page, "URL").fill(f"{broker.http_url}/nothing")
    admin.press("Save")
    expect(page.locator(".outcome")).to_contain_text("taken exists already")
    field(page, "Name").fill("nightly")
    admin.press("Save")
    expect(page.locator(".outcome")).to_contain_text("schedule:")
    field(page, "Schedule").fill("0 2 * * *")
    admin.press("Save")
    expect(page.locator(".secret")).not_to_be_empty()
    rules = {each["name"]: each["rule"] for each in broker.call("GET", "/v1/rules")["rules"]}
    assert (rules["nightly"]["schedule"], rules["taken"]["event"]) == ("0 2 * * *", "custom")


@pytest.mark.parametrize(
    "when",
    [
        {"event": "item_failed", "conditions": {"attempt": ">2"}, "filter": {"tags": "urgent"}},
        {"event": "custom", "conditions": {"a.b": "x, y", "0": "*"}},
        {"schedule": "0 2 * * *", "missed": "all", "time_zone": "Asia/Tokyo"},
    ],
)
def test_the_editor_saves_every_action_as_it_was(broker, admin, when):
    rule = when | {"description": "All of them", "enabled": False, "actions": EVERY_ACTION}
    before = broker.call("PUT", "/v1/rules/all", {"rule": rule})
    admin.open("/rules/all/edit")
    admin.press("Save")
    expect(admin.toast).to_have_text("Saved.")
    after = broker.call("GET", "/v1/rules/all")
    assert (after["rule"], after["saved_by"]) == (before["rule"], "ada")


def test_events_are_filtered_by_the_address_and_come_live(broker, admin, jobs):
    page = admin.open("/events")
    page.get_by_label("Type", exact=True).fill("custom")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{admin.base}/console/events?type=custom")
    expect(admin.rows).to_have_count(0)
    broker.call("POST", "/v1/events", {"name": "scanned"})
    expect(admin.keys).to_have_text(["scanned"])
    admin.open("/events?type=nonsense")
    expect(page.locator(".notice")).to_contain_text("is not one of")
