"""Uses the page of `sonde view` in a browser, with the mouse and the keyboard."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from harness import wait_until

ENTER, ESCAPE, TAB, LEFT, UP, RIGHT, DOWN = "\ue007\ue00c\ue004\ue012\ue013\ue014\ue015"
SHIFT = "\ue008"

# The timeline's layout, in pixels.
AXIS, ROW, MARGIN = 24, 20, 16

# Firefox hides the page's constants from a test's script, but not from one in the document.
ADDRESS_IS_BEHIND = """
    const script = document.createElement("script");
    script.textContent = "document.currentScript.dataset.answer = address.isBehind";
    document.head.append(script);
    script.remove();
    return script.dataset.answer !== "false";"""


class Page:
    def __init__(self, sonde, driver):
        self.sonde, self.driver = sonde, driver

    def open(self, *arguments):
        self.sonde("view", "--no-open", *arguments)
        self.visit(Path("profile.html").resolve().as_uri())

    def visit(self, address):
        self.driver.get("about:blank")
        self.errors()
        self.driver.get(address)
        self.watch_errors()

    def reload(self):
        assert self.errors() == []
        self.wait_for_address()
        self.driver.refresh()
        self.watch_errors()

    def watch_errors(self):
        self.run("""window.failures = [];
                    addEventListener("error", event => failures.push(event.message));
                    addEventListener("unhandledrejection",
                                     event => failures.push(`${event.reason}`));""")

    def errors(self):
        """Those since the last call. Chromium also tells of refused loads and of the first draw."""
        if self.driver.name == "firefox":
            return self.run("return (window.failures || []).splice(0)")
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait_for_address(self):
        """After a quick run of keys, the page writes its address a little later."""
        wait_until(lambda: not self.run(ADDRESS_IS_BEHIND), "the address is up to date")

    def address(self):
        self.wait_for_address()
        return unquote(self.run("return location.hash"))

    def wait_for(self, selector, words):
        wait_until(lambda: any(words in text for text in self.each(selector)),
                   f"{selector} has {words!r}")

    def hover(self, element):
        self.actions().move_to_element(element).perform()

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()

    def click_text(self, text, within):
        self.find_text(text, within).click()

    def find_text(self, text, within):
        return self.find(within).find_element("xpath", f".//*[text()='{text}']")

    def text(self, selector):
        return self.find(selector).text

    def each(self, selector, expression="node.textContent"):
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})",
            selector)

    def actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def frames(self):
        """The flame graph, as rows of (name, percent of the width)."""
        rows = {}
        for top, name, width in self.each(
                ".frame", "[node.offsetTop, node.ariaLabel, parseFloat(node.style.width)]"):
            rows.setdefault(top, []).append((name, round(width)))
        return list(rows.values())

    def table(self, selector):
        return self.each(f"{selector} tr", "[...node.cells].map(cell => cell.textContent)")

    def point(self, row, part, actions=None):
        """Moves to a row of the timeline, at a part of its width. Returns actions to add to."""
        box = self.find("#timeline-canvas").rect
        actions = actions or self.actions()
        actions.w3c_actions.pointer_action.move_to_location(
            int(box["x"] + MARGIN + part * (box["width"] - 2 * MARGIN)),
            int(box["y"] + AXIS + (row + 0.5) * ROW))
        actions.w3c_actions.key_action.pause()
        return actions

    def status_at(self, row, part):
        self.point(row, part).perform()
        return self.status()

    def status(self):
        return self.each("#status")[0].split("  ·  ")


def embedded(name):
    text = Path("profile.html").read_text()
    return json.loads(re.search(f'<script id="{name}".*?>(.*?)</script>', text, re.S)[1])
