"""An owner reads a block, starts its undo and signs it. Block 1 is an adoption, and block 2 the demo's simulation."""

from desk import DESKTOP, PHONE, PUBLISH, SIMULATION, URL, log_in, open_key, open_page, review, run, shoot, tab_to
from playwright.sync_api import Browser, Page, expect


def press(page: Page, text: str) -> None:
    tab_to(page, text)
    page.keyboard.press("Enter")


def expect_published(page: Page, verdict: str) -> None:
    page.goto(f"{URL}/review?branch={SIMULATION}")
    expect(page.locator("#verdict")).to_have_text(verdict)
    signatures = page.get_by_role("list", name="Signatures", exact=True)
    expect(signatures).to_contain_text("Approved by coo: “Agreed at the planning meeting”")
    expect(page.locator("main button")).to_have_count(0)


def approve(page: Page, person: str) -> None:
    expect(page.locator("#decision")).to_have_attribute("aria-busy", "false")
    open_key(page, person)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("list", name="Signatures")).to_contain_text(f"{person} approved")


def undo(browser: Browser) -> None:
    cfo, coo = open_page(browser, PHONE), open_page(browser, DESKTOP, dark=True)
    log_in(cfo, "cfo", "/blocks/1")
    log_in(coo, "coo", "/blocks/2")
    expect(cfo.locator("#no-report")).to_contain_text("An adoption has no report")
    shoot(cfo, "block-adoption-phone")
    shoot(coo, "block")
    assert "`" not in coo.locator("main").inner_text()
    expect_published(cfo, "Published as block 2")
    shoot(cfo, "published-phone", whole=False)

    cfo.get_by_role("link", name="Open block 2").click()
    shoot(cfo, "block-phone")
    press(cfo, "Undo this block…")
    expect(cfo.get_by_role("heading", level=1)).to_have_text("Undo block 2?")
    shoot(cfo, "undo-phone")
    press(cfo, "Start the undo")
    expect(cfo.locator("#undoes")).to_have_text("This undoes block 2, and nothing else.")
    shoot(cfo, "undo-review-phone", whole=False)
    approve(cfo, "cfo")
    expect(cfo.locator("#verdict")).to_have_text("Needs approval")

    coo.reload()
    press(coo, "Review the undo")
    approve(coo, "coo")
    review(coo, "rollback/2")
    press(coo, PUBLISH)
    expect(coo).to_have_url(URL + "/blocks/3")
    expect(coo.locator("#record")).to_contain_text("Started bycfo")
    shoot(coo, "block-rollback", whole=False)
    press(coo, "Previous block")
    expect(coo.locator("#undo")).to_contain_text("Block 3 has already undone it")
    shoot(coo, "block-undone", whole=False)

    expect_published(cfo, "Rolled back by block 3")
    shoot(cfo, "rolled-back-phone", whole=False)
    cfo.goto(URL + "/blocks/2/undo")
    expect(cfo.get_by_role("alert")).to_contain_text("already undone")
    shoot(cfo, "undo-refused-phone")
    cfo.goto(URL + "/blocks/4")
    expect(cfo.get_by_role("alert")).to_contain_text("The ledger has no block 4.")


run(undo)
