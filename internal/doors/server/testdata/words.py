"""The first screen says what holds a branch and who can release it, and the rest unfolds by keyboard."""

import subprocess
from pathlib import Path

from desk import DESKTOP, PHONE, SHOTS, URL, log_in, open_page, run, shoot, tab_to
from playwright.sync_api import Browser, Page, expect

FIRST_SCREENS = {
    "held": "cfo and coo must both sign.",
    "half": "coo must still sign.",
    "behind": "Revenue moves from",
    "own-work": "Too few people can sign",
    "rejected": "Rejected by cfo: “Order 10 was cancelled”",
    "frozen": "The books are closed",
    "waived": "waived by cfo",
    "waived-once": "Why it is blocked",
    "leased": "has 1 warning",
    "unleased": "is for another person",
    "new-column": "sales.orders.note (string) is added",
    "new-table": "This change can be published",
    "empty": "nothing to sign or publish",
}


def visit(page: Page, branch: str) -> None:
    page.goto(f"{URL}/review?branch={branch}")


def first_screens(browser: Browser) -> None:
    phone, desktop = open_page(browser, PHONE), open_page(browser, DESKTOP, dark=True)
    log_in(phone, "cfo", "/review?branch=passes")
    log_in(desktop, "coo", "/review?branch=passes")
    for branch, words in FIRST_SCREENS.items():
        visit(phone, branch)
        expect(phone.locator("#summary")).to_contain_text(words)
        expect(phone.locator("#summary")).to_be_in_viewport(ratio=1)
        shoot(phone, f"words-{branch}-phone")

    visit(desktop, "rejected")
    expect(desktop.locator("#verdict")).to_have_text("Rejected")
    shoot(desktop, "words-rejected")

    for page, size in ((desktop, "desktop"), (phone, "phone")):
        visit(page, "half")
        void, digest = page.get_by_role("list", name="Not counted"), page.get_by_text("sha256:").first
        expect(void).to_be_hidden()
        expect(digest).to_be_hidden()
        for fold in ("Details for auditors", "Signatures by role", "1 signature that doesn't count"):
            tab_to(page, fold)
            page.keyboard.press("Enter")
        expect(void).to_contain_text("The branch or its rules have changed since it was signed.")
        expect(digest).to_be_visible()
        shoot(page, f"words-unfolded-{size}")

    for branch, title in (("conflict", "conflicts with main"), ("unreadable", "couldn't be checked")):
        visit(phone, branch)
        expect(phone.get_by_role("heading", level=1)).to_contain_text(title)
        phone.get_by_text("Details for whoever").click()
        shoot(phone, f"words-{branch}-phone")

    file = Path(SHOTS, "rejected.html")
    file.write_bytes(subprocess.run(["wapgate", "eval", "rejected", "--format", "html"], capture_output=True).stdout)
    phone.goto(file.as_uri())
    expect(phone.locator("#verdict")).to_have_text("Rejected")
    expect(phone.locator("#dated")).to_contain_text("Audited on")
    shoot(phone, "words-file-phone")


run(first_screens)
