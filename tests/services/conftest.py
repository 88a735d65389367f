import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import tools
from tests.support.tabs import DESKTOP

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chromium():
    program = tools.need(tools.chromium(), "Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
def tab(chromium):
    """It fails the test if a script breaks, the policy blocks anything, or a request goes to another host."""
    with chromium.new_context(viewport=DESKTOP) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        page.on("request", lambda one: one.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(one.url))
        yield page
        assert faults == []
