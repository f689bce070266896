"""Someone at a browser, with the daemon that they look at."""

import contextlib
import os
from pathlib import Path

from playwright.sync_api import expect
from world import free_port, running

# These are measured by their boxes. A link within a sentence is exempt, as it is in WCAG.
CONTROLS = ":is(button, .button, input, select, summary, nav a)"
LEAST_TARGET = 44


class User:
    def __init__(self, page, index, is_on_a_phone):
        self.page, self.index, self.is_on_a_phone = page, index, is_on_a_phone
        self.address = f"127.0.0.1:{free_port()}"
        self.origin = f"http://{self.address}"
        self.daemon = contextlib.ExitStack()
        self.main, self.headline = page.locator("main"), page.locator("h1")
        self.result = page.get_by_role("status", name="Result")

    def serve(self, *flags):
        """Starts the daemon. It has the same address each time."""
        command = self.index.command("serve", "--listen", self.address, *flags)
        self.daemon.enter_context(running(command, f"http://{self.address}/healthz", self.index.folder / "serve.log"))

    def open(self, screen=""):
        self.page.goto(f"{self.origin}/#/{screen}")

    def begin(self, *flags, screen="", status=0):
        """Syncs the index, serves it, and opens a screen."""
        self.index.run("sync", status=status)
        self.serve(*flags)
        self.open(screen)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_role("combobox", name=label, exact=True).or_(self.page.get_by_label(label, exact=True))

    def enter(self, label, text):
        self.field(label).fill(text)
        self.field(label).press("Enter")

    def agree(self):
        self.page.get_by_role("dialog").get_by_role("button", name="Remove").click()

    def sees(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)

    def inspects(self, name):
        """Fails if the screen has a serious fault of accessibility, or does not fit. $UNSTALE_SCREENSHOTS keeps its picture."""
        page = self.page
        if folder := os.environ.get("UNSTALE_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{'phone' if self.is_on_a_phone else 'desk'}.png", full_page=True)
        if not page.evaluate("'axe' in window"):
            page.evaluate(Path(os.environ["UNSTALE_TEST_AXE"]).read_text())
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(found => found.violations)")
        serious = [it for it in violations if it["impact"] in ("serious", "critical")]
        assert not [(it["id"], node["html"], node["failureSummary"]) for it in serious for node in it["nodes"]], name
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], name
        if self.is_on_a_phone:
            boxes = "all => all.map(it => [it.outerHTML, Math.round(it.getBoundingClientRect().height)])"
            assert not [it for it in page.locator(CONTROLS).evaluate_all(boxes) if 0 < it[1] < LEAST_TARGET], name
