"""The demo's bad branches are read and rejected, and one that has moved is neither signed nor published."""

import subprocess
from pathlib import Path

from desk import CLEAN, DESKTOP, PHONE, PUBLISH, SHOTS, SIMULATION, log_in, open_key, open_page, review, run, shoot
from playwright.sync_api import Browser, expect


def moved_branch(browser: Browser) -> None:
    page = open_page(browser, DESKTOP, dark=True)
    log_in(page, "cfo", "/")
    review(page, "bad/plain-emails")
    expect(page.locator("#verdict")).to_have_text("Blocked")
    expect(page.get_by_role("button", name=PUBLISH)).to_be_disabled()
    shoot(page, "blocked-dark")

    phone = open_page(browser, PHONE)
    log_in(phone, "coo", "/")
    review(phone, "bad/renamed-warehouse")
    expect(phone.get_by_role("img", name="warehouse")).to_be_visible()
    shoot(phone, "phone-chart")

    # A key that is made in the browser is nobody's until the config names it.
    review(page, "bad/prices-in-cents")
    expect(page.get_by_role("figure")).to_contain_text("against the trailing median")
    shoot(page, "trend-dark")
    page.get_by_role("button", name="Create one in this browser").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the public key").click()
    assert download.value.path().read_text().startswith("-----BEGIN PUBLIC KEY-----\n")
    expect(page.locator("#choice")).to_contain_text("This key can't sign yet")
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()

    page.get_by_text("Add a key to this browser").click()
    open_key(page, "cfo")
    expect(page.get_by_role("status")).to_contain_text("sign as cfo")
    # The browser lists its keys by id, so this one comes before the CFO's, which must still be the one offered.
    page.evaluate("""async () => {
        const { createKey, keepKey } = await import('/assets/keys.js');
        await keepKey({ ...(await createKey()), id: 'AAAA' });
    }""")
    review(page, "bad/silent-delete")
    expect(page.get_by_label("Sign as").locator("option:checked")).to_have_text("cfo", timeout=5_000)
    page.get_by_label("Reason").fill("<b>Not</b> agreed")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("#verdict")).to_have_text("Rejected")
    expect(page.get_by_role("list", name="Signatures")).to_contain_text("cfo rejected: “<b>Not</b> agreed”")
    shoot(page, "rejected", whole=False)

    review(page, "bad/prices-in-cents")
    stale = page.context.new_page()
    review(stale, CLEAN)
    for branch in ("bad/prices-in-cents", CLEAN):
        subprocess.run(["wapgate", "branch", "delete", branch], check=True)
        subprocess.run(["wapgate", "branch", "create", branch, "--from", "bad/silent-delete"], check=True)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("the branch or the rules have changed")
    shoot(page, "moved", whole=False)
    stale.get_by_role("button", name=PUBLISH).click()
    expect(stale.get_by_role("heading", level=1)).to_have_text("Nothing was published")

    page.get_by_role("link", name="Audit the branch again").click()
    expect(page.locator("#verdict")).to_have_text("Needs approval")
    expect(page.get_by_role("list", name="Signatures")).to_have_count(0)

    # DER drops leading zeros, and pads an integer whose first bit is set. Signatures meet that rarely.
    der = page.evaluate("""async () => [...(await import('/assets/keys.js'))
        .toASN1(Uint8Array.of(...Array(31).fill(0), 5, 128, ...Array(31).fill(1)))]""")
    assert der == [0x30, 38, 2, 1, 5, 2, 33, 0, 128] + [1] * 31, der

    file = Path(SHOTS, "report.html")
    file.write_bytes(subprocess.run(["wapgate", "eval", SIMULATION, "--format", "html"], capture_output=True).stdout)
    offline = open_page(browser, DESKTOP)
    offline.goto(file.as_uri())
    expect(offline.locator("#verdict")).to_have_css("display", "block")
    expect(offline.get_by_role("row", name="Blended ROAS")).to_be_visible()
    shoot(offline, "file")


run(moved_branch)
