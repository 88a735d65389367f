"""Token totals and prices. The samples in ../shared are other projects', so those tests skip where that is absent."""

import json
import shutil
import tempfile
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given, settings
from hypothesis import strategies as st

from sisobus import Refused
from sisobus.domain.usage.spend import Price
from sisobus.transcripts import files, reader, tally
from sisobus.transcripts.prices import PriceList
from sisobus.transcripts.reader import Found, Request
from tests.support.transcripts import RECORDED, SHARED, lines, needs_samples, reply

COUNTS = ("requests", "input", "output", "cache_read", "cache_write")


def cost_of(*paths, kept=None, **how):
    with tempfile.TemporaryDirectory() as folder:
        totals = tally.tally(list(map(str, paths)), str(kept or folder), **how).totals
    return totals.models, totals


def counts(models):
    return {name: {count: getattr(one, count) for count in COUNTS} for name, one in models.items()}


def wanted(tokens):
    return {name: {count: one[count] for count in COUNTS} for name, one in tokens.items()}


@needs_samples
def test_the_public_samples_give_their_totals_and_dollars():
    folder = SHARED / "samples/public"
    expected = json.loads((folder / "expected.json").read_text())
    for name, known in expected["files"].items():
        models, totals = cost_of(folder / name)
        assert (counts(models), totals.unreadable, totals.unknown) == (wanted(known["tokens"]), 0, {}), name
        assert [one.usd for one in models.values()] == [pytest.approx(known["usd_genai_prices"], abs=1e-6)], name
        [one] = files.find([str(folder / name)])[0]
        list(one.reader.read(one.path, Found()))
        ends_compacted = name in ("pi/v3-compaction.jsonl", "shapes/claude.jsonl", "shapes/codex.jsonl")
        assert one.reader.context == (0 if ends_compacted else known["last_prompt_tokens"]), name
    family = expected["fork_family"]
    assert counts(cost_of(*[folder / name for name in reversed(family["files"])])[0]) == wanted(family["tokens"])


@needs_samples
def test_conversations_of_the_real_clis_give_the_totals_of_their_usage_rows():
    expectations = sorted(SHARED.glob("contracts/harnesses/transcripts/*/*/expected.json"))
    assert len(expectations) == 6
    for path in expectations:
        models, totals = cost_of(path.parent)
        assert counts(models) == wanted(json.loads(path.read_text())["tokens_in_usage_rows"]), path
        assert (totals.unreadable, totals.unknown) == (0, {}), path


@pytest.mark.parametrize("harness", ["claude", "codex", "pi"])
def test_compaction_resume_forks_and_subagents_give_what_the_model_served(harness):
    models, totals = cost_of(RECORDED / harness)
    assert counts(models) == wanted(json.loads((RECORDED / harness / "expected.json").read_text())["tokens_recorded"])
    assert (totals.unreadable, totals.unknown) == (0, {})


ROWS = lines(
    reply("a", 9),
    reply("a", 484, iterations=[{"type": "advisor_message", "model": "claude-opus-4-5", "output_tokens": 5}]),
    {"type": "progress", "data": {"message": reply("b", 7)}},
    reply("b", 7) | {"cut": "\ud83d"},
    {"type": "brand-new"},
)


def test_the_largest_copy_of_a_response_counts_and_a_new_record_is_counted(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(ROWS)
    models, totals = cost_of(tmp_path)
    assert {name: one.output for name, one in models.items()} == {"claude-sonnet-4-5": 491, "claude-opus-4-5": 5}
    assert (totals.unknown, totals.unreadable) == ({"brand-new": 1}, 0)


class Killed(BaseException):
    pass


@settings(max_examples=20)
@given(st.randoms(use_true_random=True), st.sampled_from([64, 3000, 1 << 18]))
def test_files_that_grow_in_any_pieces_under_a_reader_killed_anywhere_give_the_totals_of_one_pass(random, piece):
    whole = {path.name: path.read_bytes() for path in sorted(RECORDED.rglob("*.jsonl*"))} | {"rows.jsonl": ROWS}
    whole = dict(random.sample(sorted(whole.items()), 5))
    cuts = {
        name: [0, *sorted(random.randrange(len(text)) for _ in range(3)), len(text)] for name, text in whole.items()
    }

    def maybe_die(size, total):
        if random.random() < 0.02:
            raise Killed

    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "PIECE_BYTES", piece)
        patch.setattr(tally, "BATCH_REQUESTS", 2)
        (folder := Path(scratch, "in")).mkdir()
        for step in range(4):
            for name, text in whole.items():
                with (folder / name).open("ab") as file:
                    file.write(text[slice(*list(pairwise(cuts[name]))[step])])
            with suppress(Killed, Refused):
                cost_of(folder, kept=Path(scratch, "kept"), progress=maybe_die)
        resumed = cost_of(folder, kept=Path(scratch, "kept"))[1]
        patch.undo()
        once = cost_of(folder)[1]
        assert once.models
        assert (resumed.models, resumed.unknown, resumed.unreadable) == (once.models, once.unknown, 0)


def test_a_second_count_reads_only_what_is_new_and_starts_over_when_a_file_changes_or_goes(tmp_path):
    def outputs():
        read.clear()
        return cost_of(folder, kept=kept, progress=lambda size, whole: read.append(size))[0]["claude-sonnet-4-5"].output

    folder, kept, read = tmp_path / "in", tmp_path / "kept", []
    folder.mkdir()
    (folder / "a.jsonl").write_bytes(first := lines(reply("a", 1)))
    (folder / "b.jsonl").write_bytes(first + lines(reply("b", 20)))
    assert (outputs(), outputs(), read) == (21, 21, [])
    (folder / "a.jsonl").write_bytes(first + (more := lines(reply("c", 300))))
    assert (outputs(), read) == (321, [len(more)])
    (folder / "a.jsonl").write_bytes(first + lines(reply("d", 400)))
    assert outputs() == 421
    (folder / "a.jsonl").unlink()
    assert outputs() == 21
    next(kept.iterdir()).write_bytes(b"damaged" * 1000)
    assert (outputs(), outputs()) == (21, 21)
    shutil.rmtree(kept)
    kept.write_text("not a folder")
    assert outputs() == 21


def test_a_fork_adds_only_its_own_requests_and_a_cut_line_is_counted(tmp_path):
    (tmp_path / "one.jsonl").write_bytes(b"\xef\xbb\xbf" + lines(reply("a", 1)).replace(b"\n", b"\r\n") + b'{"ty')
    (tmp_path / "two.jsonl").write_bytes(lines(reply("a", 1), reply("b", 2)).rstrip())
    models, totals = cost_of(tmp_path, tmp_path / "one.jsonl")
    assert (models["claude-sonnet-4-5"].output, totals.unreadable) == (3, 1)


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
def test_remembered_rates_give_what_genai_prices_gives_for_each_request(some):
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

    prices = PriceList()
    assert [prices.spend(one).usd for one in some] == [pytest.approx(float(alone(one)), abs=1e-9) for one in some]


def test_a_price_from_the_manifest_replaces_the_list_price_or_the_lack_of_one():
    def usd(model, **own):
        return PriceList().spend(Request(model, "2027-01-01T00:00:00Z", 10**6, 10**6, 10**6, 0), own).usd

    assert (usd("qwen"), usd("qwen", qwen=Price(1, 4)), usd("qwen", qwen=Price(0, 0))) == (None, 6, 0)
    assert usd("gpt-5", **{"gpt-5": Price(1, 4, 0.5)}) == 5.5
