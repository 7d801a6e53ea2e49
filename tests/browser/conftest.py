"""A real browser for the tests of the HTML pages, which are skipped without one."""

import importlib.util
import os

import pytest

from tests.chromium import DESKTOP, PHONE, chromium, find_chromium


@pytest.fixture(scope="module")
def browser():
    if not (find_chromium() and importlib.util.find_spec("playwright")):
        give_up = pytest.fail if os.environ.get("FHDGPU_REQUIRE_BROWSER") else pytest.skip
        give_up("needs Playwright, and chromium on PATH")
    with chromium() as started:
        yield started


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def tab(request, browser):
    """Yield an empty tab of each width. A page in it must raise no error, show no alert and load no other file."""
    with browser.new_context(offline=True, **request.param) as context:
        tab = context.new_page()
        problems = []
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))
        yield tab
        assert problems == []
