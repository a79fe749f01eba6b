"""Two executives sign the demo's simulation, and publish it."""

from pathlib import Path

from desk import DESKTOP, PHONE, PUBLISH, SIMULATION, log_in, open_key, open_page, review, run, sent, shoot, tab_to
from playwright.sync_api import Browser, expect


def two_executives(browser: Browser) -> None:
    cfo = open_page(browser, DESKTOP)
    log_in(cfo, "cfo", "/")
    shoot(cfo, "branches")
    cfo.get_by_role("link", name=SIMULATION).click()
    expect(cfo.locator("#verdict")).to_have_text("Needs approval")
    expect(cfo.get_by_role("button", name=PUBLISH)).to_be_disabled()
    expect(cfo.locator("#decision")).to_have_attribute("aria-busy", "false")
    expect(cfo.locator("#summary")).to_contain_text("cfo and coo must both sign.")

    open_key(cfo, "cfo", "wrong")
    expect(cfo.get_by_role("alert")).to_contain_text("Wrong password")
    open_key(cfo, "cfo")
    expect(cfo.get_by_label("Sign as")).to_contain_text("cfo")
    cfo.evaluate("scrollTo(0, 0)")
    shoot(cfo, "unsigned")
    cfo.get_by_label("Still holds if main moves").check()
    tab_to(cfo, "Approve")
    cfo.keyboard.press("Enter")
    expect(cfo.get_by_role("list", name="Signatures")).to_contain_text("cfo approved, even if main moves")
    expect(cfo.get_by_role("button", name=PUBLISH)).to_be_disabled()
    exported = cfo.evaluate("""async () => {
        const [key] = await (await import('/assets/keys.js')).keptKeys();
        return crypto.subtle.exportKey('pkcs8', key.privateKey).then(() => 'exported', (error) => error.name);
    }""")
    assert exported == "InvalidAccessError", exported

    coo = open_page(browser, PHONE)
    log_in(coo, "coo", f"/review?branch={SIMULATION}")
    for branch in ("averaged-margin", "plain-emails", "prices-in-cents", "renamed-warehouse", "silent-delete"):
        review(coo, "bad/" + branch)
        expect(coo.locator("#summary")).to_be_in_viewport(ratio=1)
        shoot(coo, "phone-" + branch)
    review(coo, SIMULATION)
    expect(coo.locator("#summary")).to_contain_text("coo must still sign.")
    expect(coo.locator("#summary")).to_be_in_viewport(ratio=1)
    shoot(coo, "phone-top", whole=False)
    open_key(coo, "coo")
    expect(coo.get_by_label("Sign as")).to_contain_text("coo")
    shoot(coo, "phone")
    shoot(coo, "phone-decision", whole=False)
    coo.get_by_role("button", name="Approve").click()
    expect(coo.locator("#verdict")).to_have_text("Pass")

    review(cfo, SIMULATION)
    shoot(cfo, "signed", whole=False)
    tab_to(cfo, PUBLISH)
    cfo.keyboard.press("Enter")
    expect(cfo.locator("#sealed")).to_contain_text("Block 1")
    expect(cfo.get_by_role("list", name="Signatures")).to_contain_text("Approved by coo")
    shoot(cfo, "published", whole=False)
    cfo.get_by_role("link", name="Ledger", exact=True).click()
    expect(cfo.locator("#block-1")).to_contain_text("Approved by cfo and coo")
    shoot(cfo, "ledger")
    for person in ("cfo", "coo"):
        line = Path(f"keys/{person}.key").read_text().splitlines()[3]
        assert not any(line in body for body in sent), "a key file was sent"


run(two_executives)
