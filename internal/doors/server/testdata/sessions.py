"""Logins in two tabs, an ended session, a provider's outage and an unknown address."""

import os
from urllib.parse import quote
from urllib.request import urlopen

from desk import DESKTOP, PHONE, URL, complaints, open_page, run, shoot, tab_to
from playwright.sync_api import Browser, Page, expect

PROVIDER = os.environ["PROVIDER"]
SIGN_ON = "Continue with single sign-on"


def press(page: Page, text: str) -> None:
    expect(page.get_by_text(text)).to_be_visible()
    tab_to(page, text)
    page.keyboard.press("Enter")


def fail_at(path: str) -> None:
    urlopen(f"{PROVIDER}/fail?path={path}").close()


def sessions(browser: Browser) -> None:
    pages = [f"{URL}/ledger?table=sales.orders", f"{URL}/review?branch={quote(os.environ['BRANCH'], safe='')}"]
    for name, size in (("desktop", DESKTOP), ("phone", PHONE)):
        first = open_page(browser, size)
        second = first.context.new_page()
        for tab, address in zip((first, second), pages, strict=True):
            tab.goto(address)
            press(tab, SIGN_ON)
        for tab, address in zip((first, second), pages, strict=True):
            press(tab, "Let the CFO in")
            expect(tab.locator(".who")).to_have_text("cfo")
            assert tab.url.startswith(address), tab.url

        cookies = first.context.cookies()
        press(second, "Log out")
        expect(second.get_by_role("heading", level=1)).to_have_text("Log in")
        first.context.add_cookies([{"name": c["name"], "value": c["value"], "url": URL} for c in cookies])
        first.reload()
        expect(first.get_by_role("alert")).to_contain_text("Your session has ended")
        shoot(first, f"session-ended-{name}")

        fail_at("/.well-known/openid-configuration")
        press(first, SIGN_ON)
        expect(first.get_by_role("alert")).to_contain_text("login provider is down")
        shoot(first, f"provider-down-{name}")
        fail_at("")
        press(first, SIGN_ON)
        press(first, "Let the CFO in")
        expect(first).to_have_url(pages[0])

        first.goto(URL + "/nowhere")
        expect(first.get_by_role("heading", level=1)).to_have_text("There is no such page")
        shoot(first, f"no-such-page-{name}")
        press(first, "Go to the inbox")
        expect(first).to_have_url(URL + "/")
    complaints[:] = [address for address in complaints if not address.startswith(PROVIDER)]


run(sessions)
