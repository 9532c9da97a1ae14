"""The list of queues, their settings, and uploads."""

import re

from playwright.sync_api import expect


def choose(console, text):
    file = {"name": "march.csv", "mimeType": "text/csv", "buffer": text.encode()}
    console.page.get_by_label("File", exact=True).set_input_files(file)


def test_the_worst_queue_is_first_and_counts_lead_to_their_items(admin, make_queue):
    make_queue("a-quiet")
    make_queue("b-waiting").add("w")
    failing = make_queue("c-failing")
    failing.add("bad", "good")
    failing.fail(1, "no such customer")
    stopped = make_queue("d-stopped", stop_on_streak=1)
    stopped.add("s")
    stopped.fail(1, "the ledger is down", "system")

    page = admin.open()
    expect(admin.keys).to_have_text(["d-stopped", "c-failing", "b-waiting", "a-quiet"])
    admin.rows.nth(1).get_by_role("link", name="1 failed").click()
    expect(admin.keys).to_have_text(["bad"])

    admin.open("/queues/d-stopped")
    expect(page.locator(".notice")).to_contain_text("Emergency stop")
    admin.press("Reopen")
    expect(admin.toast).to_have_text("Reopened.")
    assert stopped.show()["stopped"] is None


def test_many_queues_come_in_pages_and_can_be_searched(admin, make_queue):
    for number in range(230):
        queue = make_queue(f"q{number:03}")
    queue.add("waits")
    page = admin.open()
    expect(admin.keys.first).to_have_text("q229")
    expect(admin.keys).to_have_count(50)
    page.get_by_role("link", name="Next page").click()
    expect(admin.keys.first).to_have_text("q049")
    page.get_by_label("Find a queue").fill("Q20")
    page.keyboard.press("Enter")
    expect(admin.keys).to_have_count(10)


def test_a_queue_is_made_with_stops_changed_paused_and_deleted(broker, admin):
    page, path = admin.page, "/v1/queues/B%C3%BCro%201"
    page.get_by_role("link", name="New queue").click()
    page.get_by_label("Name").fill("Büro 1")
    page.get_by_label("Stop on lost locks").fill("")
    admin.press("Make the queue")
    expect(page.get_by_text("This queue has no items")).to_be_visible()
    made = broker.call("GET", path)
    assert (made["stop_on_streak"], made["stop_on_lost_locks"]) == (10, None)

    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Keep completed").fill("a while")
    admin.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("keep_completed")
    broker.call("PATCH", path, {"attempts": 7})
    page.get_by_label("Keep completed").fill("30d")
    page.get_by_label("Stop on streak").fill("")
    page.get_by_label("On expiry").select_option("review")
    admin.press("Save")
    expect(admin.toast).to_have_text("Saved.")
    changes = {
        "keep_completed": "30d",
        "stop_on_streak": None,
        "on_expiry": "review",
        "attempts": 7,
    }
    assert changes.items() <= broker.call("GET", path).items()
    expect(page.get_by_label("Attempts")).to_have_value("7")

    admin.press("Pause")
    admin.submit()
    expect(admin.button("Resume")).to_be_visible()
    assert broker.call("GET", path)["paused"]
    admin.press("Delete queue")
    admin.submit()
    expect(page.get_by_text("No queues yet")).to_be_visible()


def test_the_settings_form_has_every_setting(broker, admin, jobs):
    schema = broker.admin("queue", "update", "--help").split("Settings and their defaults:")[1]
    names = [line.split()[0].rstrip(":") for line in schema.strip().splitlines()]
    fields = admin.open("/queues/jobs/settings").locator("fieldset [name], fieldset[data-whole]")
    assert "attempts" in names
    shown = fields.evaluate_all("all => all.map(it => it.dataset.whole ?? it.name)")
    assert sorted(shown) == sorted(names)


def test_an_upload_is_previewed_and_then_imported(admin, jobs):
    page = admin.open("/queues/jobs/upload")
    choose(admin, "\ufeffsum;invoice\r\n2455.00;00123\r\n1.50;00124\r\n")
    preview = page.locator(".card", has_text="The first rows")
    expect(preview.locator("strong")).to_have_text(["2455.00", "1.50"])
    page.get_by_text("Key, columns and how the file is read").click()
    page.get_by_label("Key column").fill("invoice")
    page.keyboard.press("Tab")
    expect(preview.locator("strong")).to_have_text(["00123", "00124"])
    assert jobs.show()["counts"]["pending"] == 0

    admin.press("Import")
    expect(page.get_by_text("Added 2 items.")).to_be_visible()
    assert jobs.item(1)["data"] == {"sum": "2455.00", "invoice": "00123"}
    page.get_by_role("link", name="Show the items").click()
    expect(admin.keys).to_have_text(["00124", "00123"])

    page.get_by_role("link", name="Batches").click()
    page.get_by_role("link", name="march.csv").click()
    admin.menu("Export")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.suggested_filename == "jobs-batches-1-export.csv"
    assert re.search("2455.00,00123,added", download.value.path().read_text())


def test_bad_rows_stop_an_upload_unless_it_is_partial(admin, jobs):
    jobs.add("taken")
    page = admin.open("/queues/jobs/upload")
    choose(admin, "key,sum\nfree,1\ntaken,2\n")
    expect(page.get_by_text("Nothing is imported")).to_be_visible()
    expect(page.locator(".card", has_text="Rows left out")).to_contain_text("row 3")
    expect(page.locator("#report")).to_contain_text("“Partial” loads the rest")
    expect(admin.button("Import")).to_be_disabled()

    page.get_by_label("Partial").check()
    admin.press("Import")
    expect(page.get_by_text("Added 1 item.")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Rejected rows").click()
    assert "taken,2" in download.value.path().read_text()


def test_health_tells_of_a_full_disk(start_broker, new_console, first_link):
    broker = start_broker("--disk-reserve", "1000TB")
    console = new_console(broker)
    console.follow_link(first_link(broker), "ada")
    page = console.open("/health")
    expect(page.get_by_text("Refusing adds")).to_be_visible()
    expect(page.locator(".notice")).to_contain_text("free some space")
