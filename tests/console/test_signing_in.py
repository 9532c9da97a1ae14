"""Getting in and out, and who may see and do what."""

import re
from urllib.error import HTTPError

import pytest
from playwright.sync_api import expect


def test_the_printed_link_makes_the_first_user_once(broker, new_console, first_link):
    console = new_console(broker)
    console.page.goto(broker.http_url)
    expect(console.page.get_by_text("There is no user yet")).to_be_visible()
    console.follow_link(first_link(broker), "ada")
    expect(console.page.get_by_text("No queues yet")).to_be_visible()

    [session] = [it for it in console.page.context.cookies() if "session" in it["name"]]
    assert (session["httpOnly"], session["sameSite"], session["secure"]) == (True, "Lax", False)
    console.page.goto(first_link(broker))
    expect(console.page.get_by_text("This link no longer works")).to_be_visible()


def test_under_tls_the_cookie_is_secure(start_broker, new_console, first_link):
    broker = start_broker("--tls")
    console = new_console(broker, ignore_https_errors=True)
    console.follow_link(first_link(broker), "ada")
    [session] = [it for it in console.page.context.cookies() if "session" in it["name"]]
    assert session["secure"]


def test_a_password_leads_back_to_the_page_that_was_asked_for(broker, admin, jobs):
    [session] = [it for it in admin.page.context.cookies() if "session" in it["name"]]
    admin.press("Sign out")
    expect(admin.page).to_have_url(re.compile("/sign-in$"))
    with pytest.raises(HTTPError, match="401"):
        broker.call("GET", "/v1/me", token=session["value"])

    page = admin.open("/queues/jobs?state=failed")
    admin.sign_in("ada", "not the password")
    expect(page.get_by_role("alert")).to_contain_text("the name or the password is wrong")
    admin.sign_in("ada")
    expect(page).to_have_url(re.compile(r"/console/queues/jobs\?state=failed$"))


def test_signing_in_never_leads_to_another_site(broker, admin):
    page = admin.open(f"/sign-in?then={broker.http_url}/health")
    admin.sign_in("ada")
    expect(page).to_have_url(f"{broker.http_url}/console")


def test_a_changed_password_keeps_this_session_and_ends_the_others(broker, admin, new_console):
    other = new_console(broker)
    other.open()
    other.sign_in("ada")
    expect(other.page.get_by_text("No queues yet")).to_be_visible()

    page = admin.open("/account")
    page.get_by_label("Present password").fill(admin.password)
    page.get_by_label("New password").fill("a longer and better one")
    admin.press("Change password")
    expect(admin.toast).to_contain_text("Your password is changed")
    expect(admin.open("/users").get_by_role("heading", name="Users")).to_be_visible()
    # The other browser finds out by itself, at its next update.
    expect(other.page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_forgotten_password_is_asked_for_by_name(broker, admin, new_console):
    console = new_console(broker)
    console.open().get_by_role("link", name="Forgot your password?").click()
    expect(console.page.get_by_role("heading", name="Reset your password")).to_be_visible()
    console.page.get_by_label("Name").fill("ada")
    console.press("Send the link")
    expect(console.toast).to_contain_text("a link is on its way")
    events = broker.call("GET", "/v1/events")["events"]
    assert [it["subject"] for it in events if it["type"] == "reset_asked"] == ["ada"]


def test_an_admin_invites_a_user_and_makes_and_revokes_a_token(broker, admin, new_console, jobs):
    admin.open("/users")
    admin.press("New user")
    admin.dialog.get_by_label("Role 1", exact=True).select_option("editor")
    admin.submit({"Name": "eve", "The queue of role 1": "jobs"})
    new_console(broker).follow_link(admin.dialog.locator(".secret").inner_text())
    assert broker.call("GET", "/v1/users/eve")["grants"] == [{"role": "editor", "queue": "jobs"}]

    admin.open("/tokens")
    admin.press("New token")
    admin.submit({"Name": "scanner", "Item labels": "sap, eu"})
    token = admin.dialog.locator(".secret").inner_text()
    assert sorted(broker.call("GET", "/v1/me", token=token)["labels"]) == ["eu", "sap"]
    admin.page.keyboard.press("Escape")
    admin.rows.filter(has_text="scanner").get_by_role("button", name="Revoke").click()
    admin.submit()
    expect(admin.toast).to_have_text("Revoked.")
    with pytest.raises(HTTPError, match="401"):
        broker.call("GET", "/v1/me", token=token)

    admin.open("/audit?actor=ada&operation=token")
    expect(admin.rows).to_contain_text(["token.revoke", "token.create"])


def test_a_viewer_is_offered_no_change_and_refused_one(user, jobs, make_queue):
    make_queue("salaries").add("secret")
    jobs.add("a")
    jobs.fail(1, "no such customer")
    viewer = user("vic", {"role": "viewer", "queue": "jobs"})
    expect(viewer.keys).to_have_text(["jobs"])

    for path in ["", "/queues/jobs", "/queues/jobs/items/1", "/queues/jobs/settings", "/health"]:
        page = viewer.open(path)
        expect(page.locator("main .notice", has_text="needs the role")).to_have_count(0)
        expect(page.locator("main form[data-method], input[data-row]")).to_have_count(0)
        for link in ["New queue", "Upload", "Users", "Tokens", "Audit trail"]:
            expect(page.get_by_role("link", name=link)).to_have_count(0)
    expect(viewer.open("/users").get_by_role("heading")).to_have_text("Not allowed")
    expect(viewer.open("/queues/salaries").get_by_role("heading")).to_have_text("Not found")
    expect(viewer.open("/nowhere").get_by_role("heading")).to_have_text("Not found")
    expect(viewer.open("/search?key=secret").get_by_text("No item matches")).to_be_visible()

    retry = (
        "fetch('/console/api/v1/queues/jobs/items/retry', {method: 'POST', body: '{\"ids\":[1]}'})"
    )
    assert viewer.page.evaluate(f"{retry}.then(reply => reply.status)") == 403
    assert jobs.item(1)["state"] == "failed"


def test_an_editor_is_offered_an_editors_actions(user, jobs):
    jobs.add("a")
    jobs.fail(1, "no such customer")
    page = user("eve", {"role": "editor"}).open("/queues/jobs/items/1")
    buttons = page.locator(".heading .tools").get_by_role("button")
    expect(buttons).to_have_text(["Retry", "Resolve", "Hand over", "Drop", "Cancel"])
