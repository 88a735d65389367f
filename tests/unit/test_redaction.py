"""Secrets go, and every other character stays."""

import base64
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from sisobus.config.files import write_private
from sisobus.config.home import Home
from sisobus.domain.names import first_line
from sisobus.hub import tokens
from sisobus.transcripts.outgoing import redactor
from sisobus.transcripts.redaction import redact, redact_json
from sisobus.transcripts.secrets import WINDOW
from tests.support.fake_secrets import harmless, samples

SEEDS = range(10)
SECRET = {sample.kind: sample.secret for sample in samples(0)}
HEX, PASSWORD = SECRET["twilio"], SECRET["sentence"]


def without_kinds(text):
    return re.sub(r"\[redacted [a-z0-9-]+\]", "§", text)


def assert_only_it_goes(secret, text, known=()):
    clean, counts = redact(text, known)
    assert without_kinds(clean) == text.replace(secret, "§")
    assert counts.total() == text.count(secret)
    assert redact(clean, known) == (clean, {})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_secret_is_replaced_once_and_nothing_else_changes(seed):
    for _, secret, line in samples(seed):
        assert_only_it_goes(secret, line)


@pytest.mark.parametrize("seed", SEEDS)
def test_ids_hashes_code_placeholders_and_prose_are_left_alone(seed):
    lines = harmless(seed)
    for text in [*lines, "\n".join(lines)]:
        assert redact(text) == (text, {})


def test_replacements_are_counted_by_kind():
    text = f"{SECRET['github-classic']} {tokens.mint('_operator')} {tokens.mint('shop')}"
    assert redact(text) == (
        "[redacted github-pat] [redacted sisobus-token] [redacted sisobus-token]",
        {"github-pat": 1, "sisobus-token": 2},
    )


@pytest.mark.parametrize(
    "beside", ["\ud83d", "\0", "\x1b[1;32m", "\\n", "密", "🙂", "”", "`", ",", "*", ": ", "}"], ids=ascii
)
def test_what_touches_a_token_does_not_hide_it(beside):
    for kind in ("github-classic", "anthropic-oauth", "stripe", "npm", "sendgrid", "sisobus"):
        assert_only_it_goes(SECRET[kind], f"é{beside}{SECRET[kind]}{beside} done")


def test_colour_inside_a_token_or_its_name_does_not_hide_it():
    on, off, token = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K", SECRET["github-classic"]
    assert redact(f"{on}{token[:4]}{off}{token[4:]}")[0] == f"{on}[redacted github-pat]"
    assert_only_it_goes(HEX, f"{on}API{off}_KEY={HEX}")


@pytest.mark.parametrize(
    "form",
    [
        "APP_KEY=§",
        "export api_token='§'",
        'apiKey: "§",',
        "  - SHOP_SECRET=§",
        '{\\"token\\": \\"§\\"}',
        'os.environ["API_KEY"] = "§"',
        "https://shop.internal/?access_token=§&page=2",
        "Server=db;Password=§;Database=shop",
        "X-Api-Key: §",
        "GITHUB_TOKEN_PROD=§",
        "git clone https://§@github.com/shop/shop",
        "run --api-key § now",
        "curl -u ada:§ localhost",
        "My API key is §.",
        "The password for the staging database is §",
    ],
)
def test_a_name_or_a_place_gives_away_even_a_hex_value(form):
    assert_only_it_goes(HEX, form.replace("§", HEX))


@pytest.mark.parametrize(
    "form", ["DB_PASSWORD=§", "db:\n  password: §\n", '{"password": "§"}', "ftp://ada:§@host", "db --password § -v"]
)
def test_a_plain_word_is_a_password_where_prose_cannot_stand(form):
    assert_only_it_goes("swordfish", form.replace("§", "swordfish"))


@pytest.mark.parametrize("password", ["Tr0ub4dor&3", "hunter2", "P@ssw0rd!", "Summer-2024", "83749201"])
def test_a_password_in_a_sentence_goes_if_it_looks_like_one(password):
    assert_only_it_goes(password, f"I think the password is {password}. Try it.")


def test_a_quoted_password_goes_with_its_spaces_and_escaped_quotes():
    assert_only_it_goes('pa ss\\"w0rd', 'DB_PASSWORD="pa ss\\"w0rd" ./run')


def test_a_secret_that_was_named_once_goes_everywhere():
    assert_only_it_goes(HEX, f"TOKEN={HEX}\nerror: {HEX} was refused")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", "\n    ", " ", "\n> ", "\n+", "\n    12\t", '\\n" +\n  "'])
def test_a_private_key_goes_whole_however_its_lines_are_joined(newline):
    key = SECRET["rsa-key"].replace("\n", newline)
    assert_only_it_goes(key, f"Before {key} and after")


@pytest.mark.parametrize("length", [60, 300, 365, 1000])
def test_a_private_key_that_is_cut_off_goes_and_the_words_after_it_stay(length):
    key = SECRET["rsa-key"][:length]
    assert_only_it_goes(key, f"{key}\nIs that enough?")


def test_a_private_key_that_lacks_its_start_goes():
    tail = SECRET["rsa-key"].split("\n", 9)[-1]
    assert_only_it_goes(tail, f"[truncated]\n{tail}\n")


def test_base64_that_holds_a_secret_goes():
    for kind in ("github-classic", "rsa-key"):
        encoded = base64.b64encode(f"use {SECRET[kind]} here".encode()).decode()
        assert_only_it_goes(encoded, f"é echo {encoded} | base64 -d")


def test_a_secret_across_two_windows_goes_whole():
    for kind in ("stripe", "rsa-key"):
        for before in (WINDOW - 10, WINDOW - 1, WINDOW):
            assert_only_it_goes(SECRET[kind], f"{'.' * before} {SECRET[kind]} end")


def test_known_values_go_only_if_they_could_be_secrets():
    settings = ["", "1", "true", "production", "https://api.shop.internal/v1", "/home/dev/Shop2024", "us-east-1"]
    settings += ["claude-sonnet-4-5-20250929", "Qwen/Qwen3-30B-A3B", "ada@shop.internal", "10.0.0.7:8080"]
    for secret in (HEX, PASSWORD, SECRET["aws-secret"], "correct-horse-battery-staple", f"https://hook.internal/{HEX}"):
        assert_only_it_goes(secret, f"{' '.join(settings)} x{secret}x", [*settings, secret])


def test_json_is_redacted_in_values_in_keys_and_by_the_name_of_a_key():
    counts, first, second = Counter(), tokens.mint("shop"), tokens.mint("shop")
    value = {
        "api_key": HEX,
        "headers": {"Authorization": f"Bearer {HEX}"},
        "env": [{"name": "DB_PASSWORD", "value": "swordfish"}],
        "argv": ["deploy", "--token", HEX, None, 1.5],
        "commit": HEX,
        first: 1,
        second: 2,
    }
    clean = redact_json(value, counts)
    assert clean == {
        "api_key": "[redacted secret]",
        "headers": {"Authorization": "Bearer [redacted secret]"},
        "env": [{"name": "DB_PASSWORD", "value": "[redacted password]"}],
        "argv": ["deploy", "--token", "[redacted secret]", None, 1.5],
        "commit": HEX,
        "[redacted sisobus-token]": 1,
        "[redacted sisobus-token] 6": 2,
    }
    assert redact_json(clean, counts) == clean
    assert counts == {"secret": 3, "password": 1, "sisobus-token": 2}
    assert value["api_key"] == HEX


def test_images_and_signatures_are_not_read():
    unlucky = f"{'Ab1/' * 100}{SECRET['aws-id']}/"
    value = [{"data": f"iVBORw0KGgo{unlucky}"}, {"url": f"data:image/png;base64,{unlucky}"}, {"signature": unlucky}]
    assert redact_json(value, Counter()) == value
    assert redact_json({"text": unlucky}, Counter()) != {"text": unlucky}


def test_threads_share_the_scanner():
    lines = [f"{'.' * 200} {sample.line}" for sample in samples(99)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(redact, lines)) == list(map(redact, lines))


@pytest.mark.parametrize(
    "unit", ["a", "=", " ", "token=", 'key="', "-----BEGIN ", "://a:", "sk-", "\x1b[", "password "]
)
def test_hostile_text_takes_little_time(unit):
    redact("The rules are compiled by now.")
    started = time.thread_time()
    redact(unit * (100_000 // len(unit)))
    assert time.thread_time() - started < 1


@pytest.mark.parametrize("sign", ["+", "-", " ", ""])
def test_a_key_that_a_diff_holds_as_a_list_of_lines_is_removed(sign):
    key = next(sample.secret for sample in samples(3) if sample.secret.count("\n") > 5)
    lines = [sign + line for line in key.split("\n")]
    kept = redact_json({"lines": [" before", *lines, " after"]}, Counter())["lines"]
    assert (kept[0], kept[-1], {*kept} & {*lines[1:-1]}) == (" before", " after", set())


def test_a_value_of_the_env_file_goes_whatever_it_looks_like_if_its_name_is_a_secrets(tmp_path):
    home = Home(tmp_path)
    write_private(home.team_env("labs"), b"DB_PASSWORD=Blue-Horse\nREGION=Blue-Lake\nSISOBUS_PG_PASS=postgres\n")
    assert redactor(home, "labs")("Blue-Horse at Blue-Lake on postgres") == "[redacted secret] at Blue-Lake on postgres"


@pytest.mark.parametrize("before", range(85, 118, 4))
def test_a_line_is_never_cut_inside_a_secret(before):
    line = first_line(f"{'a ' * 60}"[:before] + " ghp_" + "Zx81" * 9)
    assert "ghp_" not in line and line.endswith("...")


@pytest.mark.parametrize("before", range(80, 112, 6))
def test_a_passphrase_that_a_summary_has_cut_short_is_removed(tmp_path, before):
    home, passphrase = Home(tmp_path), "walrus  tundra pickle anvil meadow"
    write_private(home.team_env("labs"), f'DB_PASSWORD="{passphrase}"\n'.encode())
    line = first_line(f"{'a ' * (before // 2)}{passphrase} and so on and so forth")
    assert "walrus" in line and redactor(home, "labs")(line).replace("a ", "").startswith("[redacted secret]")
    assert not any(word in redactor(home, "labs")(line) for word in passphrase.split())
