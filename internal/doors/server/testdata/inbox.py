"""The inbox fills in without moving a row or the focus, and works by keyboard, on a phone and without script."""

import os
import subprocess

from desk import CLEAN, DESKTOP, PHONE, SIMULATION, URL, log_in, open_page, run, shoot, tab_to
from playwright.sync_api import Browser, Locator, Page, expect


def wapgate(*args: str) -> None:
    subprocess.run(["wapgate", *args], check=True, capture_output=True, env={**os.environ, "WAPGATE_PASSWORD": "demo"})


def rows(page: Page) -> Locator:
    return page.locator(".inbox > li")


def row(page: Page, branch: str) -> Locator:
    return rows(page).filter(has=page.get_by_role("link", name=branch, exact=True))


def places(page: Page) -> object:
    return rows(page).evaluate_all("rows => rows.map(row => [row.id, row.offsetTop, row.offsetHeight])")


def stop_timers(page: Page) -> None:
    """The page then asks again only when the scenario has it do so, until its clock resumes."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)


def come_back(page: Page) -> None:
    """Returning to the tab has the page ask at once."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def by_keyboard(browser: Browser) -> Page:
    page = open_page(browser, DESKTOP)
    stop_timers(page)
    log_in(page, "cfo", "/")
    expect(row(page, SIMULATION)).to_contain_text("Checking")
    before = places(page)
    shoot(page, "inbox-checking")
    tab_to(page, CLEAN)
    page.clock.resume()
    expect(page.locator("#tally")).not_to_contain_text("to check")
    expect(row(page, CLEAN)).to_contain_text("Ready to publish")
    expect(row(page, "bad/plain-emails")).to_contain_text("Blocked")
    expect(row(page, SIMULATION)).to_contain_text("Waiting for you. cfo and coo must both sign.")
    expect(page.get_by_role("link", name=CLEAN)).to_be_focused()
    assert places(page) == before
    shoot(page, "inbox-filled")

    tab_to(page, "Update the list")
    page.keyboard.press("Enter")
    expect(page.locator("#refresh")).to_have_text("Refresh")
    expect(rows(page).first).to_contain_text("Waiting for you")

    tab_to(page, "Search")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("planner\n")
    expect(rows(page)).to_have_count(1)
    tab_to(page, SIMULATION)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(SIMULATION)
    return page


def on_a_phone(browser: Browser) -> None:
    phone = open_page(browser, PHONE, dark=True)
    stop_timers(phone)
    log_in(phone, "coo", "/")
    expect(row(phone, SIMULATION)).to_contain_text("Waiting for you")
    before = places(phone)
    wapgate("approve", "bad/prices-in-cents", "--key", "keys/cfo.key", "--reject", "--reason", "<b>Cents</b>", "--yes")
    wapgate("branch", "delete", "bad/renamed-warehouse")
    wapgate("publish", CLEAN)
    come_back(phone)
    expect(row(phone, CLEAN)).to_contain_text("Published as block")
    expect(row(phone, "bad/renamed-warehouse")).to_contain_text("No longer in this list")
    expect(row(phone, "bad/plain-emails")).to_contain_text("as of")
    shoot(phone, "inbox-phone-moved")
    phone.clock.resume()
    expect(row(phone, "bad/prices-in-cents")).to_contain_text("Rejected by cfo: “<b>Cents</b>”")
    expect(phone.locator("#tally")).not_to_contain_text("to check")
    assert places(phone) == before
    phone.get_by_role("link", name="Update the list").click()
    expect(rows(phone).last).to_contain_text("Published as block")
    shoot(phone, "inbox-phone")

    phone.context.clear_cookies()
    come_back(phone)
    expect(phone.locator("#headline")).to_have_text("Your session has ended")
    phone.get_by_role("link", name="Log in").click()
    expect(phone.get_by_label("Token")).to_be_visible()


def without_script(browser: Browser, logged_in: Page) -> None:
    for n in range(20):
        assert logged_in.request.post(URL + "/v1/branches", data={"branch": f"idle/{'long' * n}"}).status == 201
    logged_in.goto(URL)
    shoot(logged_in, "inbox")
    logged_in.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
    shoot(logged_in, "inbox-phone-long")

    page = browser.new_context(java_script_enabled=False).new_page()
    log_in(page, "cfo", "/")
    expect(rows(page)).to_have_count(25)
    page.get_by_role("link", name="Next").click()
    expect(row(page, CLEAN)).to_contain_text("Published as block")
    page.get_by_role("searchbox").fill("emails")
    page.get_by_role("button", name="Search").click()
    expect(rows(page)).to_have_count(1)
    page.get_by_role("link", name="Refresh").click()
    expect(rows(page)).to_have_count(1)
    expect(rows(page)).to_contain_text("Blocked")


def inbox(browser: Browser) -> None:
    page = by_keyboard(browser)
    on_a_phone(browser)
    without_script(browser, page)


run(inbox)
