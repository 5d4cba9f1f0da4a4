"""A real browser, without a window, and its driver, from the PATH.

It is Chromium or Chrome, or Firefox with `CILKIT_BROWSER=firefox`. Its camera is a made-up one.
"""

import base64
import os
import shutil
from contextlib import contextmanager, suppress

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from serving import until

IS_FIREFOX = os.environ.get("CILKIT_BROWSER") == "firefox"
DESK = {"width": 1280, "height": 760}
PHONE = {"width": 360, "height": 640}
ELSEWHERE = "shop.test"  # it leads to this machine, but the browser does not trust it as localhost
_CHROME_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-proxy-server"),
    f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1",
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
)
_FIREFOX_PREFERENCES = {
    "network.proxy.type": 0,
    "network.dns.localDomains": ELSEWHERE,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "ui.primaryPointerCapabilities": 6,  # a mouse, which it lacks without a window
    "ui.allPointerCapabilities": 6,
}
# A driver can neither drop a file nor fill the clipboard with one.
_HAND_OVER = """
const [type, files, text] = arguments;
const transfer = new DataTransfer();
for (const [name, content] of files) {
  transfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
}
if (text) transfer.setData("text/plain", text);
const event = new Event(type, {bubbles: true, cancelable: true});
document.activeElement.dispatchEvent(
  Object.assign(event, {dataTransfer: transfer, clipboardData: transfer}));
"""
_IS_SAVING = 'return document.querySelector("#inbox-sheet").ariaBusy === "true"'  # in any view


def _found(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    return program or pytest.skip(f"{names[-1]} is not installed")


def start_chrome():
    options = webdriver.ChromeOptions()
    options.binary_location = _found("google-chrome", "chromium")
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in _CHROME_FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:  # it refuses to start as root otherwise
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(_found("chromedriver")))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = _found("firefox-esr", "firefox")
    options.accept_insecure_certs = options.enable_bidi = True
    options.add_argument("--headless")
    for name, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(_found("geckodriver")))


class Page:
    """What a person does and sees."""

    def __init__(self):
        self.browser = start_firefox() if IS_FIREFOX else start_chrome()
        self._errors = []
        if IS_FIREFOX:
            self.browser.script.add_javascript_error_handler(self._errors.append)
        self.resize(DESK)

    def open(self, address):
        self.browser.get(address)

    def reload(self):
        self.browser.refresh()

    def resize(self, screen):
        if IS_FIREFOX:
            window = self.browser.current_window_handle
            self.browser.browsing_context.set_viewport(context=window, viewport=screen)
        else:
            metrics = {**screen, "deviceScaleFactor": 1, "mobile": screen == PHONE}
            self.devtools("Emulation.setDeviceMetricsOverride", **metrics)
            self.devtools("Emulation.setTouchEmulationEnabled", enabled=screen == PHONE)

    def devtools(self, command, **arguments):
        if IS_FIREFOX:
            pytest.skip("only Chromium's driver can do this")
        return self.browser.execute_cdp_cmd(command, arguments)

    @contextmanager
    def in_another_tab(self, address):
        first = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        try:
            self.resize(DESK)
            self.open(address)
            yield
        finally:
            self.browser.close()
            self.browser.switch_to.window(first)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def each(self, selector, expression):
        """Its value for `each` of the elements that are on show."""
        shown = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.run(f"return {shown}.map((each) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "each.innerText")

    def sees(self, text, selector="body"):
        try:
            until(lambda: any(text in shown for shown in self.texts(selector)))
        except AssertionError:
            pytest.fail(f"{text!r} is not in {selector}. The page says: {self.texts('body')}")

    def element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector, text=""):
        script = """return [...document.querySelectorAll(arguments[0])].find((each) =>
            each.checkVisibility() && !each.disabled && each.innerText.includes(arguments[1]))"""

        def clicked():
            with suppress(StaleElementReferenceException):  # the page drew it anew meanwhile
                if found := self.run(script, selector, text):
                    found.click()
                    return True

        until(clicked)
        if selector == "nav a":  # the view changes a moment later, and keys would go to the old one
            self.sees(text, 'nav a[aria-current="page"]')

    def press(self, *keys, holding=()):
        actions = webdriver.ActionChains(self.browser)
        for key in holding:
            actions.key_down(key)
        actions.send_keys(*keys)
        for key in holding:
            actions.key_up(key)
        actions.perform()

    def pointer(self):
        return webdriver.ActionChains(self.browser, duration=0)

    def drop(self, *paths):
        self._hand_over("drop", paths)

    def paste(self, *paths, text=""):
        self._hand_over("paste", paths, text)

    def is_ready(self):
        until(lambda: not self.texts('[aria-busy="true"]') and not self.run(_IS_SAVING))

    def has_saved(self, news):
        self.sees(news, "#toast")
        self.is_ready()

    def script_errors(self):
        """Since this was last asked. A refused request is no fault of the page."""
        if not IS_FIREFOX:
            entries = self.browser.get_log("browser")
            return [entry["message"] for entry in entries if entry["source"] != "network"]
        errors, self._errors[:] = [error.text for error in self._errors], []
        return errors

    def _hand_over(self, event, paths, text=""):
        files = [(path.name, base64.b64encode(path.read_bytes()).decode()) for path in paths]
        self.run(_HAND_OVER, event, files, text)
