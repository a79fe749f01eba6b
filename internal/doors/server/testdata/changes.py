"""An approver goes from a review to its changed rows, pages through them and downloads them."""

from pathlib import Path

from desk import DESKTOP, PHONE, URL, log_in, open_page, run, shoot, tab_to
from playwright.sync_api import Browser, Page, expect


def read_the_rows(page: Page, name: str) -> None:
    log_in(page, "cfo", "/review?branch=fix")
    expect(page.get_by_text("2 rows deleted, 38 changed, 1 added")).to_be_visible()
    expect(page.get_by_text("Sample: 2 deleted rows")).to_be_visible()
    shoot(page, f"changes-review-{name}")
    tab_to(page, "See what changes")
    page.keyboard.press("Enter")

    changed = page.get_by_role("group", name="Changed rows")
    expect(page.get_by_role("group", name="Deleted rows").get_by_role("rowheader")).to_have_text(["0", "1"])
    expect(changed.get_by_role("rowheader")).to_have_count(25)
    expect(changed.locator("del").first).to_have_text("before: open")
    expect(changed.locator("ins").first).to_have_text("after: paid")
    expect(changed.get_by_text("<b>bold</b>")).to_be_visible()
    shoot(page, f"changes-{name}")

    tab_to(page, "Next")
    page.keyboard.press("Enter")
    expect(changed.get_by_role("rowheader")).to_have_text([str(key) for key in range(27, 40)])
    shoot(page, f"changes-second-{name}")
    page.get_by_label("Page").last.fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("rows 1 to 25 of 38")).to_be_visible()

    tab_to(page, "Download all as CSV")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "changes-fix-sales.accounts.csv"
    text = Path(download.value.path()).read_text()
    assert len(text.splitlines()) == 1 + 2 + 2 * 38 + 1 and "987654" not in text, text

    page.get_by_role("link", name="sales.orders").click()
    expect(page.get_by_text("This table has no key")).to_be_visible()
    shoot(page, f"changes-no-key-{name}")


def scenario(browser: Browser) -> None:
    read_the_rows(open_page(browser, DESKTOP), "desktop")
    phone = open_page(browser, PHONE, dark=True)
    read_the_rows(phone, "phone")

    phone.goto(URL + "/changes?branch=all")
    shoot(phone, "changes-counting", whole=False)
    expect(phone.get_by_role("link", name="26,001 deleted")).to_be_visible()


run(scenario)
