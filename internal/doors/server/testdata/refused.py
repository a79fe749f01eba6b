"""An auditor finds the refused publishes from the ledger, filters them and pages through them."""

from pathlib import Path

from desk import DESKTOP, PHONE, SIMULATION, URL, log_in, open_page, run, shoot, tab_to
from playwright.sync_api import Browser, expect


def scenario(browser: Browser) -> None:
    min(Path(".wapgate/refused").glob("*/*.json")).write_text('{"version": 2}')
    for name, size in (("desktop", DESKTOP), ("phone", PHONE)):
        page = open_page(browser, size, dark=size == PHONE)
        log_in(page, "cfo", "/ledger")
        tab_to(page, "Publishes that were refused")
        page.keyboard.press("Enter")
        rows = page.locator(".refusals > li")
        expect(rows).to_have_count(3)
        expect(rows.nth(0)).to_contain_text("Changed since its review")
        expect(rows.nth(1)).to_contain_text("Blocked")
        expect(rows.nth(2)).to_contain_text("Asked by <b>etl</b> through the publish command")
        tab_to(page, "1 record from this time can't be read, and is left out")
        page.keyboard.press("Enter")
        expect(page.get_by_text("written by a newer wapgate")).to_be_visible()
        rows.nth(2).locator("summary").press("Enter")
        shoot(page, f"refused-{name}")

        page.locator(".search summary").press("Enter")
        page.get_by_label("Branch").fill(SIMULATION)
        page.keyboard.press("Enter")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("Held for approval")
        expect(rows.locator("dt:text-is('Waited for') ~ dd")).to_have_text(["cfo and coo"])
        shoot(page, f"refused-filtered-{name}")

        page.goto(URL + "/ledger/refused?limit=2")
        tab_to(page, "Older refusals")
        page.keyboard.press("Enter")
        expect(rows).to_have_count(1)
        expect(page.get_by_role("link", name="Back to the newest")).to_be_visible()


run(scenario)
