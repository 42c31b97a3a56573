"""The browsers that are installed, under Playwright. Neither can look up another host."""

import shutil

import pytest


def _first_on_path(*names):
    return next(filter(None, map(shutil.which, names)), None)


CHROMIUM = _first_on_path("chromium", "chromium-browser", "google-chrome")
FIREFOX = _first_on_path("firefox-esr", "firefox")
BROWSERS = [
    pytest.param("chromium", marks=pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")),
    pytest.param("firefox", marks=pytest.mark.skipif(not FIREFOX, reason="needs Firefox")),
]


def launch(playwright, name):
    if name == "chromium":
        only_local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        return playwright.chromium.launch(executable_path=CHROMIUM, args=[only_local])
    # This channel speaks WebDriver BiDi. The default needs Playwright's own build of Firefox.
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=FIREFOX,
        firefox_user_prefs={"network.dns.disabled": True},
    )
