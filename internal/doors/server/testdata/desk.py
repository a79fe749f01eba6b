"""What the scenarios in Chromium share. Each is run as SCENARIO.py URL CHROMIUM FOLDER.

The working folder is the lake's. Screenshots go to FOLDER.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import Browser, Page, expect, sync_playwright

URL, CHROMIUM, SHOTS = sys.argv[1:]
SIMULATION, CLEAN = "branch/sim-q4-stress-test", "etl/2025-09-30"
PUBLISH = "Publish to main (Execute 2PC Fast-Forward Publish)"
DESKTOP, PHONE = (1280, 900), (375, 760)
complaints: list[str] = []
sent: list[str] = []


def open_page(browser: Browser, size: tuple[int, int], dark: bool = False) -> Page:
    """Each page is another person's browser: it shares no cookie and no key."""
    context = browser.new_context(
        viewport={"width": size[0], "height": size[1]}, color_scheme="dark" if dark else "light"
    )
    page = context.new_page()
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("console", lambda m: complaints.append(m.text) if "Content Security" in m.text else None)
    page.on("request", lambda r: sent.append(r.post_data or ""))
    page.on("request", lambda r: None if r.url.startswith((URL, "file:", "data:")) else complaints.append(r.url))
    return page


def shoot(page: Page, name: str, whole: bool = True) -> None:
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    page.screenshot(path=Path(SHOTS, name + ".png"), full_page=whole)
    assert overflow <= 0, f"{name} scrolls sideways by {overflow}px"


def review(page: Page, branch: str) -> None:
    page.goto(f"{URL}/review?branch={quote(branch, safe='')}")
    expect(page.locator("#decision")).to_have_attribute("aria-busy", "false")


def log_in(page: Page, person: str, path: str) -> None:
    page.goto(URL + path)
    page.get_by_label("Token").fill(os.environ[person.upper() + "_TOKEN"])
    page.keyboard.press("Enter")
    expect(page.locator(".who")).to_have_text(person)


def open_key(page: Page, person: str, password: str = "demo") -> None:
    page.get_by_label("Key file").set_input_files(f"keys/{person}.key")
    page.get_by_label("Its password").fill(password)
    page.get_by_role("button", name="Open the key").click()


def tab_to(page: Page, text: str) -> None:
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent.trim()") == text:
            return
    raise AssertionError(f"the keyboard can't reach {text}")


def run(scenario: Callable[[Browser], None]) -> None:
    with sync_playwright() as playwright:
        expect.set_options(timeout=90_000)
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        scenario(chromium)
        chromium.close()
    assert not complaints, complaints
