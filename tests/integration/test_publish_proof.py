"""The check of the live site, against a stand-in for Pages."""

import gzip

import pytest

from sisobus.domain.errors import Refused
from sisobus.publishing.copies import STAMP, sha256
from sisobus.publishing.live import Proof
from tests.support.mock_cloudflare import ANALYTICS, Cloudflare

FILES = {
    "index.html": b"<body>New</body>",
    "about.html": b"<body>About</body>",
    "docs/index.html": b"<body>Docs</body>",
    "docs/reindex.html": b"<body>Again</body>",
    STAMP: b'{"sha256": "new"}',
}


@pytest.fixture
def cloudflare():
    with Cloudflare() as cloudflare:
        yield cloudflare


def prove(cloudflare, seconds=0, files=FILES):
    proof = Proof({name: sha256(content) for name, content in FILES.items()}, lambda: None)
    proof.wait(cloudflare.deploy(files)["url"], f"{cloudflare.url}/", seconds)


def fault(cloudflare, **how):
    with pytest.raises(Refused) as refused:
        prove(cloudflare, **how)
    return refused.value.code


def changing(old, new):
    return lambda status, headers, body: (status, headers, body.replace(old, new))


def test_it_asks_the_deployment_and_then_the_site_for_final_paths_that_no_cache_has(cloudflare):
    prove(cloudflare)
    paths, queries = zip(*[target.split("?") for _, target, _ in cloudflare.requests], strict=True)
    pages = ["/", f"/{STAMP}", "/about", "/docs/", "/docs/reindex"]
    assert list(paths) == [site + page for site in ("/at/d0", "/live") for page in pages]
    assert len(set(queries)) == len(queries)
    for *_, headers in cloudflare.requests:
        assert (headers["User-Agent"], headers["Accept-Encoding"]) == ("sisobus-publish", "identity")
        assert "If-None-Match" not in headers and "Authorization" not in headers


def test_it_waits_through_errors_and_an_old_page(cloudflare):
    first = iter([(522, {}, b""), (404, {}, b""), (200, {}, b"Old")])
    cloudflare.in_front = lambda *served: next(first, served)
    prove(cloudflare, seconds=30)
    assert next(first, None) is None


@pytest.mark.parametrize("old", [{"index.html": b"Old"}, {STAMP: b"old"}])
def test_a_site_is_stale_if_its_page_or_only_some_other_file_is_old(cloudflare, old):
    cloudflare.live, cloudflare.stale = FILES | old | {STAMP: b"old"}, True
    assert fault(cloudflare) == "stale_page"


def test_a_200_with_the_index_page_does_not_pass_for_another_page(cloudflare):
    cloudflare.live, cloudflare.stale = {name: FILES[name] for name in ("index.html", STAMP)}, True
    assert fault(cloudflare) == "page_differs"


def test_a_deployment_that_serves_something_else_fails_even_if_the_site_matches(cloudflare):
    cloudflare.live, cloudflare.stale = FILES, True
    assert fault(cloudflare, files=FILES | {"index.html": b"Other"}) == "upload_unproved"


def test_the_analytics_script_and_compression_make_no_difference(cloudflare):
    cloudflare.in_front_of_deployments = changing(b"</body>", ANALYTICS + b"</body>")
    cloudflare.in_front = lambda status, headers, body: (status, {"Content-Encoding": "gzip"}, gzip.compress(body))
    prove(cloudflare)
    cloudflare.in_front = changing(b"</body>", ANALYTICS + b" </body>")
    assert fault(cloudflare) == "page_differs"


@pytest.mark.parametrize(
    ("in_front", "code"),
    [
        (changing(b"New", b'<a href="/cdn-cgi/l/email-protection">'), "page_rewritten"),
        (lambda *served: (302, {"Location": "/cdn-cgi/access/login/shop?kid=1"}, b""), "login_in_front"),
        (lambda *served: (403, {}, b"error code: 1010"), "login_in_front"),
        (lambda *served: (200, {}, b'<form><input type="password"></form>'), "login_in_front"),
        (lambda *served: (301, {"Location": "/elsewhere"}, b""), "redirected"),
    ],
)
def test_what_stands_in_front_is_told_from_a_stale_page(cloudflare, in_front, code):
    cloudflare.in_front = in_front
    assert fault(cloudflare) == code


def test_a_login_in_front_of_deployments_alone_is_no_obstacle(cloudflare):
    cloudflare.in_front_of_deployments = lambda *served: (302, {"Location": "/cdn-cgi/access/login/shop"}, b"")
    prove(cloudflare, seconds=600)
    assert cloudflare.requests[-1][1].startswith("/live/")
