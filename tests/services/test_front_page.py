from datetime import UTC, datetime

import pytest
from playwright.sync_api import sync_playwright

from sisobus.domain.publishing.commands import Facts
from sisobus.pages.templates import render
from tests.support import tools

MARKUP = '"></title><script>document.title = "run"</script><img src=x> '


@pytest.mark.parametrize("width", [320, 1280])
def test_the_front_page_fits_the_screen_fetches_nothing_and_shows_markup_as_text(tmp_path, width):
    facts = Facts(MARKUP + "W" * 80, MARKUP + "w" * 300, datetime(2027, 1, 4, tzinfo=UTC), 12, 123_456, 7)
    (file := tmp_path / "index.html").write_text(render("front.html", facts=facts))
    program, noticed = tools.need(tools.chromium(), "Chromium is not installed"), []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        tab = browser.new_page(viewport={"width": width, "height": 700})
        tab.on("console", lambda message: noticed.append(message.text))
        tab.on("request", lambda request: noticed.append(request.url))
        tab.goto(file.as_uri())
        assert (tab.title(), tab.inner_text("h1"), tab.inner_text(".about")) == (facts.name, facts.name, facts.about)
        assert tab.locator(".figure").all_inner_texts() == ["123,456", "7", "12"]
        assert len({figure.bounding_box()["height"] for figure in tab.locator(".figure").all()}) == 1
        assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert noticed == [file.as_uri()]
