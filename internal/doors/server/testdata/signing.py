"""The shop's branches are signed, rejected and published while main moves and the server falters."""

import os
import re
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from desk import DESKTOP, PHONE, PUBLISH, URL, log_in, open_page, review, run, shoot, tab_to
from playwright.sync_api import Browser, Page, Route, expect

GOOD, BIG, BAD = "etl/good", "etl/big", "etl/bad"
PREPARE, SUBMIT, PUBLISHING, JOBS = "**/v1/approvals/prepare", "**/v1/approvals", "**/v1/publish", "**/v1/jobs/*"
REASON = "Checked against the invoices <b>twice</b>"
TICK = "Still holds if main moves"


def backstage(deed: str, **values: str | int) -> None:
    build_opener(ProxyHandler({})).open(f"{os.environ['BACKSTAGE']}/{deed}?{urlencode(values)}").close()


def sell(amount: int, branch: str = "main") -> None:
    backstage("commit", branch=branch, amount=amount)


def move_main_first(route: Route) -> None:
    sell(1)
    route.continue_()


def proxy_error(route: Route) -> None:
    route.fulfill(status=502, content_type="text/html", body="<h1>502 Bad Gateway</h1>")


def queue_full(route: Route) -> None:
    route.fulfill(status=429, json={"error": {"code": "queue_full", "message": "see `server.queue`"}})


def lose_the_request(route: Route) -> None:
    route.abort()


def lose_the_answer(route: Route) -> None:
    route.fetch()
    route.abort()


def arrive(browser: Browser, person: str, size: tuple[int, int], dark: bool = False) -> Page:
    page = open_page(browser, size, dark)
    log_in(page, person, f"/review?branch={BIG}")
    expect(page.locator("#decision")).to_have_attribute("aria-busy", "false")
    page.get_by_label("Key file").set_input_files(f"{person}.key")
    page.get_by_role("button", name="Open the key").click()
    expect(page.get_by_label("Sign as")).to_contain_text(person)
    expect(page.locator("#decision")).to_have_attribute("aria-busy", "false")
    return page


def press(page: Page, name: str) -> None:
    expect(page.locator("#decision")).to_have_attribute("aria-busy", "false")
    page.get_by_role("button", name=name, exact=True).click()


def log_in_again(page: Page, person: str) -> None:
    page.get_by_label("Token").fill(os.environ[person.upper() + "_TOKEN"])
    page.keyboard.press("Enter")


def says(page: Page, text: str) -> None:
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text(text)
    assert not re.search(r"[`{<]|sha256", alert.inner_text()), alert.inner_text()


def kept(page: Page) -> None:
    expect(page.get_by_label("Reason")).to_have_value(REASON)
    expect(page.get_by_label(TICK)).to_be_checked()


def every_failure_keeps_the_reason(cfo: Page) -> None:
    cfo.get_by_label("Reason").fill(REASON)
    sell(1)
    press(cfo, "Approve")
    says(cfo, "Main has moved since this page loaded, so nothing was signed")
    expect(cfo.get_by_role("alert")).to_be_focused()
    shoot(cfo, "signing-main-moved", whole=False)
    cfo.get_by_label(TICK).check()

    for path, fault, text in (
        (PREPARE, proxy_error, "didn't answer, so nothing was signed"),
        (PREPARE, queue_full, "The server is busy"),
        (SUBMIT, lose_the_request, "may or may not have been signed"),
    ):
        cfo.route(path, fault, times=1)
        press(cfo, "Approve")
        says(cfo, text)
        kept(cfo)

    sell(-200)
    press(cfo, "Approve")
    says(cfo, "a finding is now new, larger or different")
    sell(200)
    sell(0, BIG)
    press(cfo, "Approve")
    says(cfo, "the branch or the rules have changed")
    cfo.get_by_role("link", name="Audit the branch again").click()
    expect(cfo.get_by_role("alert")).to_be_hidden()
    kept(cfo)

    cfo.context.clear_cookies()
    press(cfo, "Approve")
    log_in_again(cfo, "cfo")
    says(cfo, "Your session had ended, so nothing was signed")
    kept(cfo)
    shoot(cfo, "signing-after-login", whole=False)


def both_sign_while_main_moves(cfo: Page, coo: Page) -> None:
    for page in (cfo, coo):
        page.route(PREPARE, move_main_first)
        page.route(SUBMIT, move_main_first)
    tab_to(cfo, "Approve")
    cfo.keyboard.press("Enter")
    expect(cfo.get_by_role("list", name="Signatures")).to_contain_text(REASON)
    expect(cfo.locator("#choice")).to_contain_text("You have approved this change")
    expect(cfo.get_by_role("button", name="Approve", exact=True)).to_be_hidden()
    expect(cfo.get_by_label("Reason")).to_have_value("")

    review(coo, BIG)
    coo.get_by_label(TICK).check()
    coo.locator("#sign").scroll_into_view_if_needed()
    shoot(coo, "signing-phone", whole=False)
    press(coo, "Approve")
    expect(coo.locator("#verdict")).to_have_text("Pass")


def a_publish_shows_progress_to_its_block(coo: Page) -> None:
    coo.route(PUBLISHING, move_main_first)
    coo.route(PUBLISHING, proxy_error, times=1)
    press(coo, PUBLISH)
    says(coo, "may or may not have been published")

    backstage("occupy")
    coo.route(PUBLISHING, lose_the_answer, times=1)
    press(coo, PUBLISH)
    expect(coo.get_by_role("button", name=PUBLISH)).to_be_enabled()
    tab_to(coo, PUBLISH)
    coo.keyboard.press("Enter")
    stage = coo.locator("#stage")
    expect(stage).to_contain_text("Waiting for the server")
    expect(coo.get_by_role("button", name=PUBLISH)).to_be_disabled()
    expect(coo.locator("#progress")).to_be_focused()
    shoot(coo, "publishing-phone", whole=False)

    coo.route(JOBS, proxy_error, times=1)
    coo.reload()
    expect(coo.get_by_role("heading", level=1)).to_have_text(f"Publishing {BIG}")
    expect(stage).to_contain_text("The server isn't answering")
    expect(stage).to_contain_text("Waiting for the server")
    shoot(coo, "publishing-reloaded", whole=False)
    coo.context.clear_cookies()
    log_in_again(coo, "coo")
    expect(stage).to_contain_text("Waiting for the server")
    backstage("release")
    expect(coo).to_have_url(f"{URL}/blocks/1")


def a_rejection_holds_a_passing_branch(cfo: Page, coo: Page) -> None:
    review(cfo, GOOD)
    review(coo, GOOD)
    expect(coo.locator("#verdict")).to_have_text("Pass")
    coo.get_by_text("Approve or reject").click()
    expect(coo.locator("#choice")).to_contain_text("A rejection stops this change from being published")
    press(coo, "Reject")
    says(coo, "Give a reason")
    coo.get_by_label("Reason").fill("The feed ran twice")
    shoot(coo, "signing-passing", whole=False)
    tab_to(coo, "Reject")
    coo.keyboard.press("Enter")
    expect(coo.locator("#verdict")).to_have_text("Rejected")
    expect(coo.get_by_role("button", name="Reject", exact=True)).to_be_hidden()
    shoot(coo, "signing-rejected")

    press(cfo, PUBLISH)
    expect(cfo.get_by_role("heading", level=1)).to_have_text("Nothing was published")
    says(cfo, "coo has rejected this change: “The feed ran twice”")
    shoot(cfo, "publishing-refused", whole=False)

    coo.get_by_label(TICK).check()
    press(coo, "Approve")
    expect(coo.locator("#verdict")).to_have_text("Pass")
    cfo.get_by_role("link", name="Audit the branch again").click()
    press(cfo, PUBLISH)
    expect(cfo).to_have_url(f"{URL}/blocks/2")

    review(cfo, BAD)
    cfo.get_by_text("Reject this change").click()
    expect(cfo.get_by_role("button", name="Reject", exact=True)).to_be_visible()
    expect(cfo.get_by_role("button", name="Approve", exact=True)).to_be_hidden()
    shoot(cfo, "signing-blocked", whole=False)


def busy_table(browser: Browser) -> None:
    cfo, coo = arrive(browser, "cfo", DESKTOP), arrive(browser, "coo", PHONE, dark=True)
    every_failure_keeps_the_reason(cfo)
    both_sign_while_main_moves(cfo, coo)
    a_publish_shows_progress_to_its_block(coo)
    a_rejection_holds_a_passing_branch(cfo, coo)


run(busy_table)
