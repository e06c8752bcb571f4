"""The playground as a user sees it in Chromium."""

from urllib.parse import urlencode

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tokenstudy_tests.web.serving import PATIENCE

DESKTOP, PHONE = "desktop", "dark phone"
DEVICES = {
    DESKTOP: {"viewport": {"width": 1024, "height": 640}},
    PHONE: {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"},
}

expect.set_options(timeout=PATIENCE * 1000)


class Tab:
    def __init__(self, browser, device):
        self.page = page = browser.new_context(**DEVICES[device]).new_page()
        self._url, self._faults, self._visits = "", [], 0
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", lambda message: message.type in ("error", "warning") and self._faults.append(message.text))
        page.on("pageerror", lambda error: self._faults.append(str(error)))
        page.on("dialog", lambda dialog: (self._faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith((self._url, "data:")) or self._faults.append(sent.url))

    def open(self, url, state, faults):
        """The query makes it a new page, and not only a new fragment."""
        self._url, self._faults, self._visits = url, faults, self._visits + 1
        self.page.mouse.move(0, 0)
        self.page.goto(f"{url}?{self._visits}#{urlencode(state, doseq=True)}")
        self.settle()
        return self

    def settle(self):
        self.page.wait_for_selector("[aria-busy=true]", state="detached")

    def type(self, text):
        """Its last keys one by one, since each costs a frame."""
        self.page.locator("#text").fill(text[:-2])
        self.page.keyboard.type(text[-2:])
        self.settle()

    def card(self, name):
        return self.page.locator(f'.card[data-name="{name}"]')

    def pieces(self, name, selector=".piece"):
        return self.card(name).locator(selector)

    def ids(self, name):
        find = "found => Array.from(document.querySelectorAll(found), piece => Number(piece.dataset.id))"
        return self.page.evaluate(find, f'.card[data-name="{name}"] [data-id]')

    def labels(self, name, selector=".piece"):
        return self.pieces(name, selector).all_text_contents()

    def accessibility_faults(self):
        """All that axe-core finds, whether or not it calls them serious."""
        found = Axe().run(self.page, options={"resultTypes": ["violations"]}).response["violations"]
        return [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in found]

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth") > self.page.viewport_size["width"]
