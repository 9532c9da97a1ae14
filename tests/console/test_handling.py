"""Live updates, the keyboard, themes and a narrow screen."""

import re

from playwright.sync_api import expect


def expect_to_hold(console, jobs, key):
    """The page does not show an item that was added many updates ago."""
    expect(console.page.locator("#live")).to_have_text("Holding still")
    before = console.keys.all_inner_texts()
    jobs.add(key)
    for _ in range(5):
        console.page.clock.run_for(5000)
        console.page.evaluate("fetch(location.href).then(reply => reply.text())")
    assert console.keys.all_inner_texts() == before


def test_a_list_follows_the_queue_but_holds_still_while_it_is_used(admin, jobs):
    jobs.add("a")
    admin.page.clock.install()
    page = admin.open("/queues/jobs")
    jobs.add("b")
    expect(admin.keys).to_have_text(["b", "a"])

    page.get_by_label("Select all rows").check()
    page.get_by_role("heading", name="jobs").click()
    expect_to_hold(admin, jobs, "c")
    admin.press("Clear the selection")
    expect(admin.keys).to_have_text(["c", "b", "a"])

    page.get_by_label("Filter by text").click()
    expect_to_hold(admin, jobs, "d")
    page.keyboard.press("Escape")
    expect(admin.keys).to_have_text(["d", "c", "b", "a"])


def test_a_page_says_when_the_broker_is_away_and_goes_on_afterwards(broker, admin, jobs):
    page = admin.open("/queues/jobs")
    broker.kill()
    expect(page.locator("#live")).to_have_text("Reconnecting")
    broker.restart()
    jobs.add("a")
    expect(admin.keys).to_have_text(["a"])
    expect(page.locator("#live")).to_have_text("Live")


def test_an_item_is_found_and_retried_by_keyboard_alone(admin, jobs):
    jobs.add("INV-1", "INV-2", "CRN-3")
    jobs.fail(3, "no such customer")
    page, keyboard = admin.open(), admin.page.keyboard

    def go(key):
        with page.expect_navigation():
            keyboard.press(key)

    keyboard.press("?")
    expect(admin.dialog).to_contain_text("Select the row")
    keyboard.press("Escape")
    keyboard.press("j")
    go("Enter")
    for _ in range(6):
        go("]")
    expect(page).to_have_url(re.compile("state=failed"))
    keyboard.press("/")
    keyboard.type("inv")
    go("Enter")
    keyboard.type("jjx")
    keyboard.press("b")
    expect(admin.button("Retry")).to_be_focused()
    keyboard.press("Enter")
    keyboard.type("by keyboard\n")
    expect(admin.toast).to_have_text("1 item retried.")
    assert [jobs.item(number)["state"] for number in (1, 2)] == ["pending", "failed"]


def test_the_theme_follows_the_system_until_another_is_chosen(user):
    console = user("kim", {"role": "viewer"}, color_scheme="dark")

    def is_dark():
        colour = console.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0]) < 128

    assert is_dark()
    console.press("Light or dark")
    console.page.reload()
    assert not is_dark()


def test_no_page_is_wider_than_a_phone(user, jobs):
    jobs.add("a-long-key-" * 20, data={"text": "long" * 200})
    jobs.fail(1, "reason" * 100)
    console = user("ada", {"role": "admin"}, viewport={"width": 360, "height": 700})
    sections = console.page.locator("aside a").evaluate_all("all => all.map(it => it.pathname)")
    tabs = ["", "/items/1", "/statistics", "/batches", "/settings", "/upload"]
    paths = [section.removeprefix("/console") for section in sections]
    for path in [*paths, "/new-queue", *(f"/queues/jobs{tab}" for tab in tabs)]:
        assert console.page.goto(f"{console.base}/console{path}").status == 200, path
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 360, path
