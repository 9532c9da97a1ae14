"""Users' text stays text, and other sites stay out."""

from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

MARKUP = "</textarea></pre>\"'><img src=x class=planted><b>&amp;"


@pytest.fixture
def other_site(tmp_path: Path) -> Iterator[str]:
    """Serves `tmp_path` on another loopback port, to which `SameSite` makes no difference."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_markup_shows_as_text(broker, admin, make_queue):
    jobs = make_queue("jobs", description=MARKUP, columns=[MARKUP])
    jobs.add(MARKUP, data={MARKUP: MARKUP}, tags=[MARKUP], headers={MARKUP: MARKUP}, status=MARKUP)
    jobs.fail(1, MARKUP)
    broker.call("POST", f"{jobs.path}/batches", {"name": MARKUP})

    queue, search = "/queues/jobs", f"?key-contains={quote(MARKUP)}"
    tabs = [search, "?state=failed", "/items/1", "/statistics", "/batches", "/batches/1"]
    for path in ["", f"/search{search}", "/audit", *(queue + tab for tab in tabs)]:
        page = admin.open(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator(".planted, main b")).to_have_count(0)

    page = admin.open(f"{queue}/items/1")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".notice pre")).to_have_text(MARKUP)
    expect(page.locator("dd.code").first).to_have_text(MARKUP)
    admin.press("Edit")
    expect(admin.dialog.get_by_label("Key")).to_have_value(MARKUP)
    admin.page.keyboard.press("Escape")
    admin.press("Cancel")
    admin.submit({"Comment": MARKUP})
    expect(page.locator("blockquote")).to_have_text(MARKUP)
    admin.open(queue)
    admin.press("Pause")
    admin.submit({"Until": MARKUP})
    expect(admin.dialog.get_by_role("alert")).to_contain_text("<img src=x class=planted>")
    expect(page.locator(".planted")).to_have_count(0)


def test_a_form_posted_from_another_origin_is_refused(admin, jobs, other_site, tmp_path):
    target = f"{admin.base}/console/api{jobs.path}/pause"
    form = f'<form method="post" action="{target}"><button>Win a prize</button></form>'
    (tmp_path / "index.html").write_text(form)
    page = admin.page
    page.goto(other_site)
    with page.expect_response(target) as answered:
        admin.press("Win a prize")
    assert "botq_session" in answered.value.request.all_headers()["cookie"]
    assert answered.value.status == 403
    expect(page.get_by_text("came from another site")).to_be_visible()

    # As a browser without Sec-Fetch-Site would send it.
    assert page.request.post(target, headers={"Origin": other_site}).status == 403
    assert page.request.post(target).status == 403
    assert page.request.post(f"{admin.base}{jobs.path}/pause").status == 401
    assert not jobs.show()["paused"]
    assert page.request.post(target, headers={"Origin": admin.base}).status == 200
    assert jobs.show()["paused"]


def test_the_console_cannot_be_framed(admin, other_site, tmp_path):
    (tmp_path / "index.html").write_text(f'<iframe src="{admin.base}/console"></iframe>')
    admin.page.goto(other_site)
    [frame] = admin.page.main_frame.child_frames
    assert frame.url.startswith("chrome-error:")


def test_pages_load_nothing_from_elsewhere_and_allow_no_inline_script(admin, jobs):
    addresses = []
    admin.page.on("request", lambda request: addresses.append(request.url))
    policy = admin.page.goto(f"{admin.base}/console/queues/jobs").headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
    assert len(addresses) > 1
    assert all(address.startswith(f"{admin.base}/console") for address in addresses)
