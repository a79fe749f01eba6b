"""Two executives sign the demo's simulation in Firefox, and publish it: firefox.py URL FIREFOX GECKODRIVER FOLDER.

The working folder is the lake's. Screenshots go to FOLDER.
"""

import os
import sys
from pathlib import Path

from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

URL, FIREFOX, GECKODRIVER, SHOTS = sys.argv[1:]

# The driver turns off most of Firefox's own requests, but only once it has started. These hold from the start.
OFFLINE: dict[str, str | bool] = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.unified": False,
}


def start() -> Firefox:
    # Selenium then neither downloads nor reports anything, and Firefox stops rather than reach another host.
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true", MOZ_DISABLE_NONLOCAL_CONNECTIONS="1")
    os.environ.update(MOZ_REMOTE_SETTINGS_DEVTOOLS="1", MOZ_CRASHREPORTER_DISABLE="1")
    options = FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    return Firefox(options=options, service=FirefoxService(executable_path=GECKODRIVER))


def find(browser: Firefox, selector: str, text: str = "") -> WebElement:
    """Waits for an element that is shown, and holds the text."""

    def shown(_: Firefox) -> WebElement | None:
        element = browser.find_element(By.CSS_SELECTOR, selector)
        return element if element.is_displayed() and text in element.text else None

    wait = WebDriverWait(browser, 90, 0.1, (NoSuchElementException, StaleElementReferenceException))
    return wait.until(shown, f"no {selector} with {text!r}")


def ready(browser: Firefox, selector: str, text: str = "") -> WebElement:
    return find(browser, f"#decision[aria-busy=false] {selector}", text)


def open_key(browser: Firefox, person: str, password: str) -> None:
    ready(browser, "[name=file]").send_keys(str(Path(f"keys/{person}.key").resolve()))
    field = ready(browser, "[name=password]")
    field.clear()
    field.send_keys(password, Keys.ENTER)


def sign_and_publish(browser: Firefox) -> None:
    browser.get(f"{URL}/review?branch=branch/sim-q4-stress-test")
    find(browser, "[name=token]").send_keys(os.environ["CFO_TOKEN"], Keys.ENTER)
    open_key(browser, "cfo", "wrong")
    ready(browser, "#alert", "Wrong password")
    open_key(browser, "cfo", "demo")
    ready(browser, "[name=reason]").send_keys("Agreed, für Q4")
    ready(browser, "[name=rebase]").click()

    # The key comes back from the browser's own store, and so does what was typed.
    browser.refresh()
    ready(browser, "select", "cfo")
    assert ready(browser, "[name=rebase]").is_selected()
    ready(browser, "#approve").click()
    ready(browser, "[aria-label=Signatures]", "Agreed, für Q4")
    assert not ready(browser, "#publish").is_enabled()

    ready(browser, "#keys summary").click()
    open_key(browser, "coo", "demo")
    ready(browser, "#note", "sign as coo")
    assert ready(browser, "[name=reason]").get_property("value") == ""
    browser.save_screenshot(Path(SHOTS, "firefox-signing.png"))
    ready(browser, "#approve").click()
    ready(browser, "#publish:enabled").click()
    WebDriverWait(browser, 90, 0.1).until(lambda _: browser.current_url == f"{URL}/blocks/1", "no block's page")


with start() as firefox:
    firefox.set_window_size(1280, 1000)
    sign_and_publish(firefox)
