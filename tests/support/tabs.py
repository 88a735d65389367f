"""What the tests in Chromium share."""

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
HOSTILE = "\"'><img src=x onerror=alert(1)></script><script>alert(2)</script><!-- {{ 7*7 }} &amp; </li></details>"
ESCAPES = "\x1b]0;title\x07\x1b[2J\u202eright"


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
