# SPDX-License-Identifier: LGPL-2.1-or-later
"""Headless Chromium, which reaches no network."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROW = 19


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update",
                     "host-resolver-rules=MAP * ~NOTFOUND", "window-size=1280,860",
                     *(["no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument("--" + flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def __getitem__(self, name):
        return self.driver.find_element("id", name)

    def open(self, path):
        self.driver.get(path.as_uri())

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

    def colour(self, share, depth):
        return self.evaluate(f"""(canvas => Array.from(canvas.getContext("2d").getImageData(
            {share} * canvas.width, {depth * ROW + 2}, 1, 1).data))(element("flame-canvas"))""")

    def table(self, name):
        return self.evaluate(f"[...element('{name}').rows].map(row => [...row.cells].map("
                             "cell => cell.textContent))")

    def errors(self):
        return [entry for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
