"""Token totals and prices. The samples in ../shared are other projects', so those tests skip where that is absent."""

import json
from datetime import datetime
from itertools import pairwise

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus import Refused
from sisobus.transcripts import files, prices
from sisobus.transcripts.claude import ClaudeReader
from sisobus.transcripts.reader import Request, Tally
from tests.support.tools import ROOT

SHARED = ROOT.parent / "shared"
COUNTS = ("requests", "input", "output", "cache_read", "cache_write")
needs_samples = pytest.mark.skipif(not (SHARED / "samples").exists(), reason="the samples in ../shared are absent")


def cost_of(*paths):
    tally = files.read(files.find(paths)[0])
    return prices.by_model(tally.requests.values()), tally


def counts(models):
    return {name: {count: getattr(one, count) for count in COUNTS} for name, one in models.items()}


def wanted(tokens):
    return {name: {count: one[count] for count in COUNTS} for name, one in tokens.items()}


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def claude(id, output, **usage):
    usage = {"input_tokens": 10, "output_tokens": output, **usage}
    message = {"id": id, "model": "claude-sonnet-4-5", "usage": usage, "content": "caf\u00e9 \ud83d"}
    return {"type": "assistant", "timestamp": "2026-01-01T09:00:00Z", "message": message}


@needs_samples
def test_the_public_samples_give_their_totals_and_dollars():
    folder = SHARED / "samples/public"
    expected = json.loads((folder / "expected.json").read_text())
    for name, known in expected["files"].items():
        models, tally = cost_of(folder / name)
        assert (counts(models), tally.unreadable, tally.unknown) == (wanted(known["tokens"]), 0, {}), name
        assert [one.usd for one in models.values()] == [pytest.approx(known["usd_genai_prices"], abs=1e-6)], name
    family = expected["fork_family"]
    assert counts(cost_of(*[folder / name for name in reversed(family["files"])])[0]) == wanted(family["tokens"])


@needs_samples
def test_conversations_of_the_real_clis_give_the_totals_of_their_usage_rows():
    expectations = sorted(SHARED.glob("contracts/harnesses/transcripts/*/*/expected.json"))
    assert len(expectations) == 6
    for path in expectations:
        models, tally = cost_of(path.parent)
        assert counts(models) == wanted(json.loads(path.read_text())["tokens_in_usage_rows"]), path
        assert (tally.unreadable, tally.unknown) == (0, {}), path


ROWS = lines(
    claude("a", 9),
    claude("a", 484, iterations=[{"type": "advisor_message", "model": "claude-opus-4-5", "output_tokens": 5}]),
    {"type": "progress", "data": {"message": claude("b", 7)}},
    claude("b", 7),
    {"type": "brand-new"},
)


@given(cuts=st.lists(st.integers(0, len(ROWS)), max_size=8))
def test_a_file_in_any_pieces_gives_the_same_totals(cuts):
    reader, ends = ClaudeReader(tally := Tally()), [0, *sorted(cuts), len(ROWS)]
    for start, end in pairwise(ends):
        reader.feed(ROWS[start:end])
    reader.feed(b'{"type": "assistant", "mess')
    assert [one.output for one in tally.requests.values()] == [484, 5, 7]
    assert (tally.unknown, tally.unreadable) == ({"brand-new": 1}, 0)


def test_a_fork_adds_only_its_own_requests_and_a_cut_line_is_counted(tmp_path):
    (tmp_path / "one.jsonl").write_bytes(b"\xef\xbb\xbf" + lines(claude("a", 1)).replace(b"\n", b"\r\n") + b'{"ty')
    (tmp_path / "two.jsonl").write_bytes(lines(claude("a", 1), claude("b", 2)).rstrip())
    models, tally = cost_of(tmp_path, tmp_path / "one.jsonl")
    assert (models["claude-sonnet-4-5"].output, tally.unreadable) == (3, 1)


def test_a_codex_fork_does_not_repeat_its_parent_and_an_unrelated_thread_is_no_fork(tmp_path):
    def thread(id, parent, *totals):
        rows = [{"type": "session_meta", "payload": {"id": id, "forked_from_id": parent}}]
        for total in totals:
            info = {"total_token_usage": {"input_tokens": total, "cached_input_tokens": total // 10}}
            rows += [{"type": "event_msg", "payload": {"type": "token_count", "info": info}}] * 2
        (tmp_path / f"{id}.jsonl").write_bytes(lines(*rows))

    thread("child", "parent", 100, 300, 700), thread("parent", None, 100, 300), thread("other", None, 100)
    [cost] = cost_of(tmp_path)[0].values()
    assert (cost.requests, cost.input, cost.cache_read, cost.usd) == (4, 720, 80, None)


def test_pi_pays_for_its_compaction_on_the_current_model(tmp_path):
    reply = {"type": "message", "message": {"role": "assistant", "model": "m", "usage": {"input": 3, "output": 1}}}
    (tmp_path / "a.jsonl").write_bytes(lines({"type": "session"}, reply, {"type": "compaction", "usage": {"input": 5}}))
    assert cost_of(tmp_path)[0]["m"].input == 8


@pytest.mark.parametrize("content", [b"Dear diary", ROWS.decode().encode("utf-16"), b"\x28\xb5\x2f\xfd"])
def test_a_named_file_that_is_no_transcript_is_refused(tmp_path, content):
    (tmp_path / "a.jsonl").write_bytes(content)
    with pytest.raises(Refused, match="is not a transcript"):
        cost_of(tmp_path / "a.jsonl")


sizes = st.sampled_from([0, 1, 900, 150_000, 200_000, 272_001])
requests = st.builds(
    Request,
    model=st.sampled_from(["claude-sonnet-4-5", "claude-opus-5[1m]", "gpt-5.6-luna", "deepseek-chat"]),
    at=st.sampled_from(["2026-07-29T23:59:59Z", "2026-07-30T00:00:00Z", "2026-12-01T18:00:00+09:00"]),
    input=sizes,
    output=sizes,
    cache_read=sizes,
    cache_write=st.just(1000),
    cache_write_1h=st.sampled_from([0, 400]),
    fast=st.booleans(),
)


@settings(max_examples=25)
@given(st.lists(requests, min_size=5, max_size=30))
def test_pricing_together_equals_pricing_one_by_one(some):
    def alone(one):
        usage = Usage(
            input_tokens=one.prompt,
            output_tokens=one.output,
            cache_read_tokens=one.cache_read,
            cache_write_tokens=one.cache_write,
            cache_write_1h_tokens=one.cache_write_1h,
        )
        context = {"speed": "fast", "service_tier": "priority"} if one.fast else None
        name, at = one.model.removesuffix("[1m]"), datetime.fromisoformat(one.at)
        return calc_price(usage, name, genai_request_timestamp=at, price_context=context).total_price

    for name, cost in prices.by_model(some).items():
        assert cost.usd == pytest.approx(float(sum(alone(one) for one in some if one.model == name)), abs=1e-9)
