"""The playground as a user sees it in Chromium."""

from urllib.parse import urlencode

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tokenstudy_tests.web.serving import PATIENCE

DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}

expect.set_options(timeout=PATIENCE * 1000)


class Visit:
    def __init__(self, browser, url, device=DESKTOP, **state):
        self.page = page = browser.new_context(**device).new_page()
        self.faults = faults = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        page.goto(f"{url}#{urlencode(state, doseq=True)}")
        self.settle()

    def settle(self):
        self.page.wait_for_selector("[aria-busy=true]", state="detached")

    def type(self, text):
        self.page.locator("#text").fill("")
        self.page.keyboard.type(text)
        self.settle()

    def card(self, name):
        return self.page.locator(f'.card[data-name="{name}"]')

    def pieces(self, name, selector=".piece"):
        return self.card(name).locator(selector)

    def ids(self, name):
        return self.pieces(name, "[data-id]").evaluate_all("all => all.map(piece => Number(piece.dataset.id))")

    def labels(self, name, selector=".piece"):
        return self.pieces(name, selector).all_text_contents()

    def accessibility_faults(self):
        """All that axe-core finds, whether or not it calls them serious."""
        found = Axe().run(self.page).response["violations"]
        return [(each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"]) for each in found]

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth") > self.page.viewport_size["width"]
