# SPDX-License-Identifier: LGPL-2.1-or-later
"""Headless Chromium, which reaches no network."""
import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROW = 19


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "enable-unsafe-swiftshader",
                     "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     "host-resolver-rules=MAP * ~NOTFOUND", "window-size=1400,1000",
                     *(["no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument("--" + flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def __getitem__(self, name):
        return self.driver.find_element("id", name)

    def open(self, path, address=""):
        """Loads the page anew, and waits until it is drawn."""
        self.driver.get("about:blank")
        self.driver.get(f"{path.as_uri()}#{address}")
        self.driver.execute_async_script("""
            const check = () => document.body.className === "loading" ? setTimeout(check, 5)
                : arguments[0]();
            check();""")
        self.settle()

    def settle(self):
        """Waits for the next frame to be painted."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def go(self, address):
        """Follows a link within the page. Returns the milliseconds until it is painted."""
        return self.driver.execute_async_script("""
            const [address, done] = arguments, began = performance.now();
            addEventListener("hashchange", () => requestAnimationFrame(() => setTimeout(
                () => done(performance.now() - began))), { once: true });
            location.hash = address;""", address)

    def address(self):
        return dict(urllib.parse.parse_qsl(self.driver.current_url.partition("#")[2]))

    def press(self, *keys):
        """Types wherever the focus is."""
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)

    def focused(self):
        return self.driver.switch_to.active_element

    def row(self, table, text):
        return self[table].find_element("xpath", f".//tr[td='{text}']")

    def evaluate(self, expression):
        return self.driver.execute_script("return " + expression)

    def at(self, canvas, share, y):
        """Actions that start with the mouse this far along a canvas."""
        size = self[canvas].size
        return webdriver.ActionChains(self.driver, duration=0).move_to_element_with_offset(
            self[canvas], int((share - 0.5) * size["width"]), int(y - size["height"] / 2))

    def frame(self, share, depth):
        """Points at a frame of the flame graph, and returns its name and its figures."""
        self.at("flame-canvas", share, (depth + 0.5) * ROW).perform()
        figures, _, name = self["details"].text.partition("\n")
        return name, figures

    def find(self, name, share):
        return next(depth for depth in range(25) if self.frame(share, depth)[0] == name)

    def pixel(self, canvas, x, y):
        """Red, green and blue."""
        return tuple(self.evaluate(f"Array.from(element('{canvas}').getContext('2d')"
                                   f".getImageData({x}, {y}, 1, 1).data)")[:3])

    def colour(self, share, depth):
        return self.pixel("flame-canvas", share * self["flame-canvas"].size["width"],
                          depth * ROW + 3)

    def table(self, name):
        """A dictionary for each row, by the columns' titles."""
        titles, *rows = self.evaluate(f"[...element('{name}').querySelectorAll('tr')].map("
                                      "row => [...row.cells].map(cell => cell.textContent))")
        return [dict(zip(titles, row)) for row in rows]

    def errors(self):
        return [entry for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
