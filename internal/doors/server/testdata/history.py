"""The ledger and the KPIs of eventfulLedger, in history_test.go."""

from desk import DESKTOP, PHONE, URL, log_in, open_page, run, shoot, tab_to
from playwright.sync_api import Browser, Page, expect


def search_the_ledger(page: Page, size: str) -> None:
    rows = page.locator(".blocks > li")
    expect(rows).to_have_count(50)
    expect(page.locator("#block-68 .marks")).to_have_text(
        "Approved by cfo and coo Finding waived by sre Undone by block 69"
    )
    shoot(page, f"ledger-{size}", whole=False)
    page.get_by_role("link", name="Older blocks").click()
    expect(page.get_by_text("The ledger starts here.")).to_be_visible()
    page.get_by_role("link", name="Undone by block 60, which was itself undone by block 62").click()
    expect(page).to_have_url(URL + "/blocks/60")

    page.goto(URL + "/ledger")
    page.get_by_text("Filter by table").click()
    page.get_by_label("Table").fill("sales.orders")
    page.get_by_label("First day").fill("2022-01-16")
    page.get_by_label("Last day").fill("2022-01-17")
    page.get_by_role("button", name="Show blocks").click()
    expect(rows).to_have_count(7)
    expect(page.get_by_label("Last day")).to_have_value("2022-01-17")
    shoot(page, f"ledger-filtered-{size}")


def follow_a_kpi(page: Page, size: str) -> None:
    page.get_by_role("link", name="KPIs").click()
    expect(page.locator(".legend")).to_contain_text("erased")
    shoot(page, f"kpis-{size}")
    page.get_by_role("link", name="revenue", exact=True).click()
    expect(page.get_by_role("row", name="Block 43")).to_contain_text("erased")
    shoot(page, f"kpi-{size}", whole=False)
    page.locator("svg a.rollback").last.click()
    expect(page).to_have_url(URL + "/blocks/69")


def by_keyboard(page: Page) -> None:
    page.goto(URL + "/ledger")
    tab_to(page, "Filter by table, branch, person or day")
    for key in ["Enter", "Tab", "Tab", "Tab"]:
        page.keyboard.press(key)
    page.keyboard.type("ciso")
    page.keyboard.press("Enter")
    expect(page.locator(".blocks > li")).to_have_count(1)
    tab_to(page, "Read restricted data")
    page.keyboard.press("Enter")
    expect(page).to_have_url(URL + "/blocks/66")

    page.goto(URL + "/kpis")
    tab_to(page, "Show the figures of revenue")
    page.keyboard.press("Enter")
    tab_to(page, "Block 69")
    page.keyboard.press("Enter")
    expect(page).to_have_url(URL + "/blocks/69")


def scenario(browser: Browser) -> None:
    for size, name in [(DESKTOP, "desktop"), (PHONE, "phone")]:
        page = open_page(browser, size, dark=size == PHONE)
        log_in(page, "cfo", "/ledger")
        search_the_ledger(page, name)
        follow_a_kpi(page, name)
    by_keyboard(page)


run(scenario)
