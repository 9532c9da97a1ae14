"""The logs, and their shipping."""

import csv
import socket

from playwright.sync_api import expect


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return download.value.suggested_filename, list(csv.DictReader(file))


def test_an_admin_downloads_a_file_and_a_whole_log(admin, jobs):
    jobs.add("a", "b")
    page = admin.open("/logs")
    expect(page.get_by_text("Nothing is shipped")).to_be_visible()
    page.get_by_role("navigation", name="Log").get_by_role("link", name="Item errors").click()
    expect(page.get_by_text("No files here")).to_be_visible()
    jobs.fail(2, "no such account")
    expect(admin.rows).to_have_count(1)

    name, _ = downloaded(page, admin.keys)
    assert name == admin.keys.inner_text()
    admin.menu("Download a whole log")
    name, rows = downloaded(page, page.locator("details").get_by_role("link", name="Item errors"))
    assert name == "item_errors.csv"
    assert [(row["queue"], row["item"]) for row in rows] == [("jobs", "1"), ("jobs", "2")]


def test_an_editor_gets_no_logs(user):
    page = user("ed", {"role": "editor"}).open()
    expect(page.get_by_role("link", name="Health")).to_be_visible()
    expect(page.get_by_role("link", name="Logs and backups")).to_have_count(0)
    for path in ["/logs", "/api/v1/logs/audit/export"]:
        assert page.goto(page.url.split("/console")[0] + "/console" + path).status == 403


def test_a_backup_that_cannot_be_shipped_waits_and_says_why(start_broker, new_console, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = tmp_path / "botq.toml"
        config.write_text(
            f"[shipping]\nurl = 's3://bucket/site'\nlogs = false\nalert_after = '0s'\n"
            f"endpoint = 'http://127.0.0.1:{closed.getsockname()[1]}'\n"
            f"access_key_id = 'KEY1'\nsecret_access_key = 'KEY2'\n"
        )
        broker = start_broker("--config", str(config))
        admin = new_console(broker)
        grants = {"grants": [{"role": "admin"}]}
        admin.follow_link(broker.call("POST", "/v1/users/ada", grants)["link"])
        page = admin.open("/logs")
        expect(admin.fact("To")).to_have_text("s3://bucket/site")
        admin.press("Back up now")
        expect(admin.fact("Backup")).to_contain_text("One waits")

        admin.open("/alerts")
        expect(admin.rows).to_contain_text("Shipping failed")
        admin.keys.click()
        expect(page.locator(".notice")).to_contain_text("cannot reach S3")
        assert "KEY1" not in page.content()
