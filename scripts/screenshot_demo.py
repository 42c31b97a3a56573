"""Take the docs' screenshot of the demo. It needs Chromium on PATH.

Usage: python scripts/screenshot_demo.py
"""

import re
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright


def screenshot(address: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 760})
        page.goto(address)
        page.locator("#noise input[type=range]").fill("0.2")
        for shown in "#reconstruction mark", "#hits .hits", "#sizes .bar":
            page.locator(shown).first.wait_for()
        page.screenshot(path="docs/images/demo.png", full_page=True)


def main() -> None:
    command = [sys.executable, "-m", "sentcomp", "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            screenshot(re.findall(r"http://\S+", server.stdout.readline())[0])
        finally:
            server.kill()


if __name__ == "__main__":
    main()
