"""Cookie exports, and finding the programs."""

import json

import pytest

from sisobus.browser import cookies, installed
from sisobus.browser.folder import Settings
from sisobus.domain.browser.commands import Cookie
from sisobus.domain.errors import Refused
from tests.support import camofox

NOW, LATER = 1_800_000_000, 1_900_000_000
SID = Cookie("sid", "s3cret", ".shop.example", "/", LATER, http_only=True, secure=True)
NETSCAPE = f"# Netscape HTTP Cookie File\n\n#HttpOnly_shop.example\tTRUE\t/\tTRUE\t{LATER}\tsid\ts3cret\n"
COMMON = {"name": "sid", "value": "s3cret", "domain": ".shop.example", "path": "/", "httpOnly": True, "secure": True}


def refusal(attempt, *given):
    with pytest.raises(Refused) as refused:
        attempt(*given)
    return refused.value


@pytest.mark.parametrize(
    "text",
    [
        NETSCAPE,
        NETSCAPE.replace("\n", " \r\n").replace("TRUE", "true"),
        NETSCAPE.replace("shop.example", "shop.example:3000"),
        NETSCAPE.replace(str(LATER), f"{LATER}000"),
        NETSCAPE.replace(str(LATER), f"{LATER + 11_644_473_600}000000"),
        json.dumps([COMMON | {"expirationDate": LATER, "hostOnly": False, "sameSite": "unspecified", "storeId": "0"}]),
        json.dumps([COMMON | {"expiry": LATER, "sameSite": None}]),
        json.dumps({"cookies": [COMMON | {"expires": LATER}], "origins": []}),
    ],
)
def test_each_way_of_exporting_a_cookie_gives_the_same_one(text):
    assert cookies.read(text, NOW) == cookies.Jar([SID])


@pytest.mark.parametrize("domain", ["localhost", "127.0.0.1", "[::1]", "::1", ".b\u00fccher.example"])
def test_any_host_is_kept_and_so_is_a_secure_cookie_for_other_sites(domain):
    [cookie] = cookies.read(json.dumps([COMMON | {"domain": domain, "sameSite": "no_restriction"}]), NOW).cookies
    assert (cookie.domain, cookie.same_site) == (domain, "None")


def test_what_cannot_be_imported_is_counted():
    session = {"name": "a", "value": "", "domain": ".shop.example", "hostOnly": True, "sameSite": "no_restriction"}
    found = [session, COMMON | {"expires": NOW - 1}, COMMON | {"name": ""}, COMMON | {"domain": ""}]
    jar = cookies.read(json.dumps({"cookies": found, "origins": [{"origin": "https://shop.example"}]}), NOW)
    assert jar == cookies.Jar([Cookie("a", "", "shop.example", "/")], 1, 2, 1)
    assert cookies.read("shop.example\tFALSE\t/\tFALSE\t0\ta", NOW).cookies == [Cookie("a", "", "shop.example", "/")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (NETSCAPE.replace("\t", " "), "Line 3: a cookie is seven fields"),
        (NETSCAPE.replace("\tTRUE\t/", "\ts3cret\t/"), "TRUE or FALSE"),
        (NETSCAPE.replace(str(LATER), "s3cret"), "expires"),
        (NETSCAPE.replace("s3cret", "s3cret" * 2000), "value"),
        (NETSCAPE.replace(str(LATER), "5"), "have expired"),
        ("sid=s3cret; theme=dark", "Line 1"),
        (json.dumps([COMMON])[:-9], "not valid"),
        (json.dumps([COMMON, {"name": "a", "value": "s3cret"}]), "Cookie 2"),
        (json.dumps({"sid": "s3cret"}), "neither a list"),
        (json.dumps([COMMON | {"sameSite": "s3cret"}]), "sameSite"),
        (NETSCAPE.replace("sid", "sid\0"), "control character"),
        (NETSCAPE.replace("shop.example", "https://s3cret.example"), "Line 3: its domain is no host name"),
        ("", "no cookie"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_explained_and_never_quoted(text, words):
    message = refusal(cookies.read, text, NOW).message
    assert words in message and "s3cret" not in message


def test_a_missing_or_old_program_is_named(tmp_path):
    def code(program, path=""):
        return refusal(installed.find, Settings(None, program and str(program), str(tmp_path), path)).code

    assert code(None) == code(tmp_path / "nothing") == "camofox_missing"
    assert code(camofox.stand_in(tmp_path / "a", version="1.9.0")) == "camofox_too_old"
    assert code(camofox.stand_in(tmp_path / "b", node="v20.19.0")) == "node_too_old"
    (tmp_path / "b/bin/node").unlink()
    assert code(tmp_path / "b/bin/camofox-browser", str(tmp_path)) == "node_missing"
    (tmp_path / "b/package.json").unlink()
    assert code(tmp_path / "b/bin/camofox-browser") == "camofox_unknown"
    settings = Settings(None, None, str(tmp_path), "")
    assert "camoufox-js fetch" in refusal(installed.camoufox, settings, None).message
    assert "CAMOUFOX_EXECUTABLE" in refusal(installed.camoufox, settings, str(tmp_path / "nothing")).message


def test_a_global_install_runs_on_the_node_that_it_was_installed_with(tmp_path):
    program = camofox.stand_in(tmp_path / "lib/node_modules/@askjo/camofox-browser")
    (tmp_path / "bin").mkdir()
    node = (program.parent / "node").rename(tmp_path / "bin/node")
    assert installed.find(Settings(None, str(program), str(tmp_path), "")).node == str(node)
