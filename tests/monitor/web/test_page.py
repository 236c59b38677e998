"""The page in Chromium."""

import pytest
from playwright.sync_api import expect

from models.data.recordings import read_recording
from tests.browser import chromium
from tests.judging import alone
from tests.plant import MACHINE, RATE_HZ, SENSOR, send
from tests.servers import Daemon

MARKUP = "<img src=x onerror=alert(1)> & \"$a_{$' ?=%"
PHONE = {"width": 360, "height": 700}
GREEN = "rgb(11, 107, 69)"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(
        viewport=PHONE, http_credentials={"username": "ana", "password": "key"}
    ) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.clock.install()
        yield page
        assert not errors


def refresh(page):
    page.clock.run_for(3000)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_alarm_is_found_examined_and_acknowledged_for_good(page, broker, tmp_path):
    daemon = Daemon(tmp_path, mqtt={"url": broker.url}, model="none", sensors=[SENSOR])
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with daemon:
        page.goto(daemon.url)
        expect(page.locator("#fleet")).to_contain_text("No sensor has been heard yet")
        send(broker, "a-fan/de", 8)
        send(broker, f"{MARKUP}/de", 30, "outer", axis="x")
        expect(page.locator("#fleet li").first).to_contain_text(f"{MARKUP}/de/x alarm outer unacknowledged")
        assert fits(page)

        page.get_by_role("link", name=MARKUP).click()
        expect(page.locator(".reason")).to_contain_text("outer-race line")
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth)")
        assert page.locator("figure").count() == page.locator("img").count() == 7 and fits(page)
        with page.expect_download() as download:
            page.locator("#journal").get_by_role("link", name="download").first.click()
        download.value.save_as(saved := tmp_path / download.value.suggested_filename)
        recording = read_recording(saved)
        assert (recording.rate_hz, recording.rpm, recording.unit) == (RATE_HZ, MACHINE.rpm, "g")
        assert alone(recording.samples, RATE_HZ, rpm=recording.rpm, bearing_type="6205").element == "outer"

        page.get_by_label("Note").fill(MARKUP)
        page.get_by_label("Note").press("Enter")
        refresh(page)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#journal li").first).to_contain_text(f"acknowledge {MARKUP}")
        page.get_by_role("button", name="Shelve").click()
        expect(page.locator("#verdict")).to_contain_text("shelved until")
        assert daemon.stop() == 0
        refresh(page)
        expect(page.locator("#lost")).to_be_visible()

        daemon.start()
        refresh(page)
        expect(page.locator("#lost")).to_be_hidden()
        expect(page.locator("#verdict")).to_contain_text("alarm outer acknowledged shelved until")
        page.get_by_role("button", name="Unshelve").click()
        expect(page.locator("#verdict")).not_to_contain_text("shelved")
        page.get_by_role("button", name="Forget").click()  # and the question is dismissed
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Reset after repair").click()
        expect(page.locator("#verdict .alarm")).to_have_count(0)
        page.get_by_role("button", name="Forget").click()
        expect(page.locator("#fleet a")).to_have_text(["a-fan/de"])
    assert all(url.startswith(daemon.url) for url in asked)


def test_nothing_is_green_while_the_daemon_is_deaf_or_gone(page, site):
    web = site()
    web.add("m", "b", state="healthy", alert="none")
    page.goto(web.url)
    badge = page.locator("#fleet .badge")
    expect(badge).to_have_css("color", GREEN)

    web.status.faults, web.status.troubles = ["no broker"], ["influxdb: down"]
    refresh(page)
    expect(page.locator("#problems")).to_have_text(
        "Monitoring is impaired: no broker Trouble: influxdb: down"
    )
    expect(badge).not_to_have_css("color", GREEN)
    web.status.faults = []
    refresh(page)
    expect(badge).to_have_css("color", GREEN)

    web.server.shutdown()
    refresh(page)
    expect(page.locator("#lost")).to_contain_text("does not answer")
    expect(badge).not_to_have_css("color", GREEN)


def test_logged_in_browser_acts_here_but_not_for_another_site(page, site):
    web, other = site(token="key"), site()
    web.add("m", "b")
    page.goto(f"{web.url}/bearing?machine=m&bearing=b")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("output")).to_contain_text("Recorded")
    assert [action.by for action in web.done] == ["ana"]

    page.goto(f"{other.url}/healthz")  # a page of another origin, with no policy of its own
    outcomes = page.evaluate(
        """async (url) => {
            const body = '{"action": "forget", "target": ["m"]}';
            const order = { method: "POST", body, credentials: "include" };
            return (await Promise.allSettled([
                fetch(`${url}/api/actions`, { ...order, headers: { "Content-Type": "application/json" } }),
                fetch(`${url}/api/actions`, { ...order, mode: "no-cors" }),
                fetch(`${url}/api/sensors`, { credentials: "include" }),
            ])).map((outcome) => outcome.status);
        }""",
        web.url,
    )
    assert outcomes == ["rejected"] * 3 and len(web.done) == 1
