"""Bots, runs, nodes, stops, alerts and monitors."""

import base64

from playwright.sync_api import expect

MARKUP = "</textarea></pre>\"'><img src=x class=planted><b>&amp;"


def report(broker, **changes):
    """Calls as a node's agent does, and returns the node's name."""
    health = {"memory_free": 2**30, "memory_total": 2**33, "is_memory_low": True}
    health |= {"disk_free": 2**36, "disk_total": 2**37, "is_disk_low": False}
    offer = {"labels": ["sap"], "bots": ["clerk"], "containers": {"browser": []}}
    body = {"agent": "a", "health": health | {"desktop_locked": True}, "offer": offer, "room": 0}
    body |= {"running": [], "exits": [], "outcomes": [], "leaving": False}
    broker.call("POST", "/v1/agent/report", body | changes, broker.bot_token)
    return broker.call("GET", "/v1/nodes")["nodes"][0]["name"]


def attach(broker, run, name, *parts):
    for number, part in enumerate(parts):
        data = base64.b64encode(part).decode()
        body = {"data_base64": data, "part": number, "more": number + 1 < len(parts)}
        broker.call("PUT", f"/v1/runs/{run}/files/{name}", body)


def test_an_alert_leads_to_the_stopped_queue_which_is_reopened(admin, make_queue):
    jobs = make_queue("jobs", stop_on_streak=1)
    jobs.add("a")
    page = admin.open("/alerts")
    jobs.fail(1, "the ledger is down", "system")
    expect(admin.rows).to_contain_text("Queue stopped")
    admin.keys.click()
    expect(page.locator(".notice")).to_contain_text(
        jobs.show()["stopped"]["message"], ignore_case=True
    )
    admin.press("Reopen")
    expect(page.locator(".notice")).to_have_count(0)
    assert jobs.show()["stopped"] is None


def test_all_work_is_switched_and_a_bot_gets_a_calendar(broker, admin):
    broker.call("PATCH", "/v1/bots/clerk", {"enabled": True})
    page = admin.open("/calendars")
    admin.press("New calendar")
    admin.submit({"Name": "office", "Hours": "mon-fri 09:00-17:00\nsat,sun 10:00-12:00"})
    expect(admin.rows.locator(".tag")).to_have_count(2)

    admin.open("/bots")
    for calendar in ["office", None]:
        admin.press("Hours")
        admin.dialog.get_by_role("combobox").select_option(calendar or "")
        admin.submit()
        expect(admin.rows.locator("td").nth(5)).to_have_text(calendar or "Any time")
        assert broker.call("GET", "/v1/bots/clerk")["calendar"] == calendar
    admin.press("Disable")
    expect(admin.rows.locator(".badge")).to_have_text("Disabled")

    admin.press("Switch all work off")
    admin.submit()
    expect(page.locator(".banner")).to_contain_text("ada")
    admin.open("/health")
    admin.press("Switch work on")
    expect(page.locator(".banner")).to_be_hidden()
    assert broker.call("GET", "/v1/work")["enabled"]


def test_an_attempt_leads_to_its_place_in_the_log(broker, admin, jobs):
    jobs.add("a")
    run = broker.call("POST", "/v1/runs", {"queue": "jobs"})["id"]
    broker.call("POST", f"/v1/runs/{run}/log", {"lines": [{"text": "signed in"}]})
    attach(broker, run, "report%20%C3%BC.html", b"<b>one", b"\xff two")
    broker.call("POST", f"{jobs.path}/lock", {"run": run})
    broker.call("POST", f"/v1/runs/{run}/log", {"lines": [{"level": "error", "text": "no form"}]})

    page = admin.open("/queues/jobs/items/1")
    page.get_by_role("link", name=f"Log of run {run}").click()
    expect(page.locator(".log pre")).to_have_text(["no form"])
    page.get_by_role("link", name="From the start").click()
    expect(page.locator(".log pre")).to_have_text(["signed in", "no form"])
    with page.expect_download() as download:
        page.get_by_role("link", name="report ü.html").click()
    assert download.value.suggested_filename == "report ü.html"
    assert download.value.path().read_bytes() == b"<b>one\xff two"

    admin.press("Stop")
    admin.submit()
    expect(page.locator(".name .badge")).to_have_text("Stopping")
    admin.open("/runs")
    admin.press("Request runs")
    admin.submit({"Bot": "clerk", "Runs": "3"})
    expect(admin.rows.filter(has_text="Requested")).to_have_count(3)


def test_a_node_shows_its_health_and_takes_requests(broker, admin):
    name = report(broker)
    page = admin.open("/nodes")
    expect(admin.rows.locator(".badge")).to_contain_text(["Low memory", "Locked"])
    admin.keys.click()
    report(broker)
    admin.press("Start")
    expect(page.locator(".card", has_text="Requests")).to_contain_text("Start container browser")
    admin.press("Disable")
    expect(page.locator(".name")).to_contain_text("Disabled")
    assert not broker.call("GET", f"/v1/nodes/{name}")["enabled"]


def test_a_monitor_is_made_raises_and_is_changed_to_one_with_a_plot(admin, jobs):
    jobs.add("waits")
    page = admin.open("/new-monitor")
    page.get_by_label("Name").fill("watch")
    page.get_by_label("Kind").select_option("backlog")
    page.get_by_role("textbox", name="Queue").fill("jobs")
    admin.press("Save")
    expect(page.locator(".outcome")).to_contain_text("needs oldest_pending or unattended")
    page.get_by_label("Longest wait", exact=True).fill("1s")
    admin.press("Save")
    expect(page.locator(".name .badge")).to_have_text("Raised")
    expect(page.locator(".notice")).to_contain_text("oldest_pending")

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Kind").select_option("learned")
    admin.press("Save")
    expect(page.locator(".name .badge")).to_have_text("Learning")
    expect(page.locator(".plot figcaption")).to_contain_text("expected")
    expect(page.locator(".timeline strong")).to_have_text(["Cleared", "Raised"])


def test_a_viewer_is_offered_no_change(broker, user, make_queue):
    jobs = make_queue("jobs", stop_on_streak=1)
    jobs.add("a")
    jobs.fail(1, "down", "system")
    node = report(broker)
    run = broker.call("POST", "/v1/runs", {"queue": "jobs"})["id"]
    broker.call("PUT", "/v1/calendars/c", {"time_zone": "UTC", "hours": ["mon 09:00-10:00"]})
    broker.call("PUT", "/v1/monitors/m", {"monitor": {"kind": "learned", "queue": "jobs"}})
    broker.call("POST", "/v1/work", {"to": "disable"})

    viewer = user("vera", {"role": "viewer"})
    lists = ["/bots", "/calendars", "/runs", "/nodes", "/monitors"]
    for path in [*lists, f"/runs/{run}", f"/nodes/{node}", "/monitors/m"]:
        page = viewer.open(path)
        expect(page.locator(".banner")).to_contain_text("All work is switched off")
        expect(page.locator("main form[data-method], .heading a.button")).to_have_count(0)
    viewer.open("/queues/jobs")
    expect(viewer.button("Reopen")).to_have_count(0)
    expect(page.locator("aside").get_by_role("link", name="Rules")).to_have_count(0)
    for path in ["/rules", "/new-rule", "/new-monitor", "/monitors/m/edit"]:
        expect(viewer.open(path).locator("h1")).to_have_text("Not allowed")


def test_markup_shows_as_text(broker, admin, jobs):
    mail = {"action": "email", "to": ["admins"], "subject": MARKUP, "body": MARKUP}
    rule = {"event": "custom", "description": MARKUP, "actions": [mail]}
    broker.call("PUT", "/v1/rules/r", {"rule": rule})
    broker.call("POST", "/v1/events", {"name": "seen", "details": {MARKUP: MARKUP}})
    run = broker.call("POST", "/v1/runs", {"queue": "jobs"})["id"]
    broker.call("POST", f"/v1/runs/{run}/log", {"lines": [{"text": MARKUP}]})
    broker.call("POST", f"/v1/runs/{run}/end", {"error": MARKUP})
    monitor = {"kind": "dead_mans_switch", "bot": MARKUP, "silence": "1s"}
    broker.call("PUT", "/v1/monitors/m", {"monitor": monitor})

    lists = ["/rules", "/events", "/monitors", "/alerts"]
    for path in [*lists, "/rules/r", f"/runs/{run}", "/monitors/m"]:
        page = admin.open(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator(".planted, main b")).to_have_count(0)
    admin.open("/rules/r/edit")
    expect(page.get_by_role("textbox", name="Text")).to_have_value(MARKUP)
    admin.press("Try on past events")
    expect(page.locator(".trial")).to_contain_text(MARKUP)
    expect(page.locator(".planted, main b")).to_have_count(0)
