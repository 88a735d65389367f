import bz2
import gzip
import lzma
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sisobus.config.home import Home
from sisobus.domain.errors import Refused
from sisobus.domain.publishing.commands import Facts
from sisobus.publishing import folder as limits
from sisobus.publishing.copies import STAMP, Shelf, Staging, digest_of, hashes_in
from sisobus.publishing.staging import stage
from tests.support.mock_cloudflare import TOKEN

GITHUB_TOKEN = "ghp_" + "a8Kd93LmQx7Rt2Vb5Ny1Wc6Ze4Hs0Jf3Up9G"


class Site:
    def __init__(self, folder):
        self.outside, self.root, self.home = folder, folder / "site", Home(folder / "data")
        self.copies = Shelf(self.home, "labs").copies
        Path(self.home.team_env("labs")).write_text(f"SISOBUS_CLOUDFLARE_API_TOKEN={TOKEN}\nMODE=production\n")
        self.put("index.html", "<h1>In production</h1>")

    def put(self, name, content=""):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def stage(self, folder="", allow=(), about=""):
        facts = Facts("Shop", about, datetime(2027, 1, 4, tzinfo=UTC), 3, 1200, 4)
        folder = None if folder is None else str(folder or self.root)
        return stage(Staging(self.home.path, "labs", facts, folder, list(allow), str(self.root / "team.yaml"), True))

    def published(self, **how):
        copy = self.copies / self.stage(**how).copy.name
        return {name: (copy / name).read_bytes() for name in hashes_in(copy)}

    def refuses(self, code, naming, **how):
        with pytest.raises(Refused) as refused:
            self.stage(**how)
        assert refused.value.code == code and str(naming) in refused.value.message
        assert not any(self.copies.iterdir())
        return refused.value.message


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path.resolve())


def test_the_copy_has_the_same_bytes_and_none_of_the_hidden_files(site):
    page = b"\xef\xbb\xbf<p>caf\xc3\xa9</p>\r\n"
    site.put("docs/a.html", page)
    hidden = [".env", ".git/config", "docs/.DS_Store", "node_modules/x/index.js"]
    for name in (*hidden, ".well-known/security.txt"):
        site.put(name, TOKEN if name in hidden else "Contact: us")
    (site.root / "latest").symlink_to("docs")
    files = site.published()
    assert set(files) == {"index.html", "docs/a.html", "latest/a.html", ".well-known/security.txt", "404.html", STAMP}
    assert files["docs/a.html"] == files["latest/a.html"] == page
    assert site.stage().contents.left_out == [".env", ".git", "docs/.DS_Store", "latest/.DS_Store", "node_modules"]


def test_the_stamp_changes_with_any_file_and_names_none(site):
    site.put("hard-to-guess.css", "a {}")
    first, staged = site.published()[STAMP], site.stage()
    assert first == site.published()[STAMP] and b"hard-to-guess" not in first
    assert digest_of(hashes_in(site.copies / staged.copy.name)) == staged.copy.digest
    site.put("hard-to-guess.css", "b {}")
    assert site.published()[STAMP] != first


def test_a_site_keeps_its_own_404_page_and_an_app_keeps_its_routes(site):
    site.put("app.js", "route()")
    assert "404.html" not in site.published()
    site.put("404.html", "Ours")
    assert site.published()["404.html"] == b"Ours"


@pytest.mark.parametrize("where", ["", "a/b/c", ".agents", "node_modules/x", ".cache/deep/down"])
def test_a_folder_that_holds_an_export_is_refused(site, where):
    marker = site.put(Path(where, limits.EXPORT_FILE), "{}")
    site.refuses("private_folder", marker.parent)


@pytest.mark.parametrize("link", [".agents", "notes", ".config/agents"])
@pytest.mark.parametrize("part", ["", "briefs"])
def test_so_is_one_that_links_to_an_export_or_into_one(site, link, part):
    export = site.put(f"../companion/{limits.EXPORT_FILE}").parent.resolve()
    site.put("../companion/briefs/index.html")
    site.put(".config/other")
    (site.root / link).symlink_to(export / part)
    site.refuses("private_folder", export)
    site.refuses("private_folder", export, folder=export / part)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_so_is_one_with_an_archive_of_an_export(site, form):
    export = site.put(f"../companion/{limits.EXPORT_FILE}").parent
    site.put("broken.zip", "PK"), site.put("broken.tar.gz", b"\x1f\x8b")
    site.refuses("private_folder", shutil.make_archive(site.root / "old", form, export))


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize(("text", "code"), [("<!-- sisobus:private -->", "private_file"), (TOKEN, "secret_in_file")])
def test_so_is_an_archive_with_one_file_of_an_export_or_a_secret_of_the_team(site, form, text, code):
    packed = site.put("../packed/LOG.md", "Public").parent
    (packed / "link").symlink_to("LOG.md")
    whole = Path(shutil.make_archive(site.root / "old", form, packed))
    site.put(f"half{''.join(whole.suffixes)}", whole.read_bytes()[:-60])
    shutil.rmtree(site.copies / site.stage().copy.name)
    (packed / "link").unlink()
    (packed / "LOG.md").write_text(text)
    assert "LOG.md" in site.refuses(code, shutil.make_archive(site.root / "old", form, packed))


@pytest.mark.parametrize(("ending", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)])
def test_so_is_a_compressed_file_of_an_export(site, ending, compress):
    site.put(f"broken.{ending}", compress(b"Public")[:-9])
    site.refuses("private_file", site.put(f"talk.jsonl.{ending}", compress(b'{"type":"sisobus:private"}')))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize(
    ("text", "code"),
    [("<!-- sisobus:private -->", "private_file"), (TOKEN, "secret_in_file"), (GITHUB_TOKEN, "secret_in_file")],
)
def test_a_marked_file_or_a_secret_is_refused_however_it_was_saved(site, text, code, encoding):
    file = site.put("notes/x.txt", f"Café\r\n{text}\r\n".encode(encoding))
    assert text not in site.refuses(code, file)


def test_a_password_of_the_env_file_is_refused_however_harmless_it_looks(site):
    Path(site.home.team_env("labs")).write_text("DB_PASSWORD=orange-marmalade\n")
    site.refuses("secret_in_file", site.put("a.txt", "Try orange-marmalade."))


def test_allow_passes_only_what_merely_looks_like_a_secret(site):
    site.put("assets/app.js", f"const key = '{GITHUB_TOKEN}'")
    assert "--allow assets/app.js" in site.refuses("secret_in_file", "Line 1")
    for text, code in ((TOKEN, "secret_in_file"), ("sisobus:private", "private_file")):
        site.refuses(code, site.put("assets/b.js", text), allow=["assets/*"])
    site.put("assets/b.js")
    assert "assets/app.js" in site.published(allow=["assets/*"])


def test_a_password_is_refused_in_settings_but_not_guessed_at_in_a_bundle(site):
    file = site.put("config.json", '{"password": "hunter2hunter2"}')
    site.refuses("secret_in_file", file)
    file.rename(site.root / "bundle.js")
    assert "bundle.js" in site.published()


def test_the_shape_of_a_key_inside_an_embedded_image_is_no_secret(site):
    key, padding = "AKIA" + "Q7XM2RKD5VNW3TZB", "A/" * 40
    site.refuses("secret_in_file", site.put("a.html", f"/{key}/"))
    site.put("a.html", f"{padding}{key}/{padding}")
    assert "a.html" in site.published()


@pytest.mark.parametrize("target", ["../data/teams/labs/env", "..", ".env", ".", "link", "gone"])
def test_a_link_must_lead_to_something_public_in_the_folder(site, target):
    site.put(".env", "A=1")
    (link := site.root / "link").symlink_to(target)
    site.refuses("unfit_link", link)


def test_the_data_folder_and_the_manifest_are_refused(site):
    for folder in (site.home.path, site.outside, site.copies):
        site.refuses("private_folder", "the data folder", folder=folder)
    site.refuses("private_folder", site.put("team.yaml", "team: labs"))


@pytest.mark.parametrize("name", ["_worker.js", "_worker.js/index.js", "functions/_middleware.js"])
def test_what_pages_would_run_as_code_is_refused(site, name):
    site.put(name)
    site.refuses("unfit_file", site.root / name.partition("/")[0])


def test_what_is_no_site_is_refused_by_name(site):
    site.refuses("no_folder", site.root / "index.html", folder=site.root / "index.html")
    site.refuses("invalid_request", "relative", folder="site")
    site.refuses("no_index", site.root / "empty", folder=site.put("empty/a.txt").parent)
    os.mkfifo(site.root / "pipe")
    site.refuses("unfit_file", site.root / "pipe")
    site.put("a\x1b[2J")
    site.refuses("unfit_file", r"a\x1b[2J")


def test_the_limits_are_refused_before_anything_is_read(site, monkeypatch):
    os.truncate(site.put("film.mp4"), limits.FILE_BYTES + 1)
    site.refuses("file_too_large", "film.mp4")
    for nth in ("", *range(41)):
        os.truncate(site.put(f"film{nth}.mp4"), limits.FILE_BYTES)
    site.refuses("folder_too_large", "1 GiB")
    monkeypatch.setattr(limits, "MOST_FILES", 10)
    site.refuses("too_many_files", "10 files")


def test_the_words_on_the_front_page_stay_text_and_lose_their_secrets(site):
    page = site.published(folder=None, about=f'"><script>alert(1)</script>\x1b[2J {TOKEN}')["index.html"].decode()
    assert "&lt;script&gt;alert(1)" in page and "1,200" in page and "4 January 2027" in page
    assert not any(text in page for text in ("<script", "\x1b", TOKEN, "sisobus:private"))
