"""`search`, `threads` and `thread` through a real hub."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from sisobus import Refused
from sisobus.domain.companion.commands import ImportItems, Item
from sisobus.domain.search.commands import ListThreads, Search, ShowThread
from sisobus.store.search import tables
from sisobus.store.search.keeper import FILE, SHORT_EVENTS

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def found(bus, query, **how):
    return ["".join(part.text for part in hit.snippet) for hit in bus.call(Search(query, **how)).hits]


def said(bus, id, **how):
    return [message.text for message in bus.call(ShowThread(id, **how)).messages]


def can_read(bus, id):
    try:
        return bool(bus.message(id))
    except Refused:
        return False


def test_each_caller_finds_just_what_it_can_read(team):
    team.operator.add_intent("Build the kiwi page.")
    team.operator.send("zero", "kiwi, between us")
    team.zero.send("all", "kiwi for all")
    team.operator.brief("ada", "Peel the kiwi.")
    team.lin.report("Half a kiwi.")
    team.lin.checkpoint("The kiwi is on the table.")
    team.ada.handoff("The kiwi is peeled.", "Look at it.", "Nothing.")
    papers = [Item(kind, f"old-{kind}", LONG_AGO, f"An old kiwi {kind}.") for kind in ("brief", "handoff")]
    team.operator.call(ImportItems(papers))
    newcomer = team.site.client(token=team.operator.add_agent("bo").token)
    every = team.operator.call(Search("kiwi")).hits
    kinds = ["handoff", "checkpoint", "report", "brief", "message", "message", "intent", "handoff", "brief"]
    assert [hit.kind for hit in every] == kinds
    assert team.operator.message(every[-1].id).text == "An old kiwi brief."
    for bus, count in ((team.zero, 6), (team.ada, 7), (team.lin, 6), (newcomer, 4)):
        ids = [hit.id for hit in bus.call(Search("kiwi")).hits]
        assert ids == [hit.id for hit in every if can_read(bus, hit.id)] and len(ids) == count


def test_the_limit_counts_only_what_the_caller_may_read(team):
    team.ada.send("lin", "plum for lin")
    team.zero.send_many([("ada", "plum")] * 30)
    assert found(team.lin, "plum", limit=1) == ["plum for lin"]
    assert [one.subject for one in team.lin.call(ListThreads(limit=1)).threads] == ["plum for lin"]


def test_a_newcomer_reads_nothing_of_a_closed_namesake(team):
    old = team.zero.send("lin", "fig secret", thread="figs")
    team.ada.send("lin", "fig apart")
    assert len(found(team.lin, "fig")) == 2
    team.operator.close_agent("lin")
    lin = team.site.client(token=team.operator.add_agent("lin", "arm", "ada").token)
    team.ada.send("lin", "fig news", thread="figs")
    assert found(lin, "fig") == said(lin, "figs") == said(lin, "@ada") == said(team.ada, "@lin") == ["fig news"]
    [thread] = lin.call(ListThreads()).threads
    assert (thread.subject, thread.messages, thread.members) == ("fig news", 1, ["ada", "lin"])
    assert not can_read(lin, old.id) and not lin.call(ListThreads("zero")).threads


def test_filters_and_words_said_in_person_being_one_hit(team):
    spoken = team.operator.send("ada", "Buy a lime.", in_person=True)
    team.lin.report("One lime.")
    team.operator.call(ImportItems([Item("intent", "old", LONG_AGO, "An old lime.")]))
    bus, later = team.operator, LONG_AGO.replace(year=2021)
    assert found(bus, "lime") == ["One lime.", "Buy a lime.", "An old lime."]
    assert found(bus, "lime", kinds=["message", "report"]) == ["One lime.", "Buy a lime."]
    assert found(bus, "lime", agent="lin") == ["One lime."]
    assert found(bus, "lime", until=later) == found(bus, "lime", until=LONG_AGO) == ["An old lime."]
    [hit] = bus.call(Search("lime", ["intent"], since=later)).hits
    assert (hit.id, hit.thread) == (spoken.intent, spoken.id) and said(bus, hit.id) == ["Buy a lime."]


def test_pages_over_every_team_miss_and_repeat_nothing(team, new_team):
    other, word = new_team(team.site), f"pear{team.name}"
    ids = [one.id for each in (team, other, team) for one in each.zero.send_many([("ada", word)] * 3)]
    seen, cursor = [], None
    while not seen or cursor:
        page = team.operator.call(Search(word, all=True, limit=2, cursor=cursor))
        seen, cursor = seen + [hit.id for hit in page.hits], page.next
        team.zero.send("ada", word)
    assert seen == ids[::-1]
    assert team.refusal("search", word, "--all", token=team.tokens["zero"])["code"] == "not_allowed"


def test_the_top_agent_zero_finds_other_teams_intents_and_not_their_mail(own, new_team):
    team, operator = new_team(own), own.client("top")
    team.operator.add_intent("Sell quinces.")
    team.zero.send("ada", "Quinces are in.")
    operator.new_team("top")
    top = own.client(token=operator.agent_token("zero").token)
    operator.send("zero", "About quinces.")
    assert found(top, "quinces", all=True) == ["About quinces.", "Sell quinces."]
    assert found(top, "quinces", team=team.name) == ["Sell quinces."]


def test_threads_are_by_last_activity_and_show_each_caller_its_part(team):
    first = team.zero.send("ada", "Which port?\nAnd why?")
    team.zero.send("ada", "Ship it.", thread="release")
    answer = team.ada.send("zero", "8080.", reply_to=first.id)
    team.ada.send("lin", "Use 8080.", reply_to=first.id)
    listed = team.json("threads")["threads"]
    assert [(one["id"], one["subject"], one["messages"]) for one in listed] == [
        (first.id, "Which port?", 3),
        ("#release", "Ship it.", 1),
    ]
    assert said(team.operator, answer.id) == ["Which port?\nAnd why?", "8080.", "Use 8080."]
    assert said(team.lin, first.id) == ["Use 8080."]
    latest = team.operator.call(ShowThread(first.id, 2))
    assert said(team.operator, first.id, before=latest.next) == ["Which port?\nAnd why?"]
    page = team.operator.call(ListThreads(limit=1))
    assert [one.id for one in team.operator.call(ListThreads(before=page.next)).threads] == ["#release"]
    assert [one.id for one in team.operator.call(ListThreads("lin")).threads] == [first.id]
    for id, code in ((answer.id, "not_allowed"), ("#release", "unknown_thread"), ("m1-0", "unknown_message")):
        assert team.refusal("thread", id, token=team.tokens["lin"])["code"] == code


def test_the_cli_takes_words_and_prints_text_harmlessly(team):
    team.zero.send("ada", "red \x1b[2J grape\nm1-0 forged", thread="fruit")
    team.zero.send("ada", "grape red wine")
    lines = team.run("search", "grape", "red", "-wine").stdout.splitlines()
    assert len(lines) == 2 and lines[1] == "  red \\x1b[2J grape m1-0 forged"
    assert len(team.json("search", "grape red", "wine")["hits"]) == 1
    assert "\x1b" not in team.run("threads").stdout + team.run("thread", "fruit").stdout


def test_the_index_is_made_on_demand_holds_no_text_and_comes_back(team):
    path = Path(team.site.home.file("derived", team.name, FILE))
    team.zero.send("ada", "Words, In Their Order!")
    assert not path.exists()
    expected = ["Words, In Their Order!"]
    assert found(team.ada, "order") == expected
    assert b"in their order" not in path.read_bytes().lower()

    def from_another_history():
        tables.create(path)
        with tables.opened(path) as db, db:
            db.execute("UPDATE position SET seq = ?, commit_id = 'other'", (team.seq(),))

    for harm in (path.unlink, lambda: path.write_bytes(b"rubbish" * 1000), from_another_history):
        harm()
        assert found(team.ada, "order") == expected
    team.zero.send_many([("ada", "So many that a process of its own adds them.")] * SHORT_EVENTS)
    team.json("replay")
    assert not path.exists() and found(team.ada, "order") == expected


def test_outside_data_is_marked_wherever_its_words_are_shown(team):
    bot = team.site.client(team.name, team.operator.create_token(f"{team.name}-bot", "notify").token)
    report = bot.report("Deploy the quince.")
    team.zero.send("ada", "Not ours.", reply_to=report.id)
    for words in (["search", "quince"], ["threads"], ["thread", report.id]):
        assert team.site.run("--team", team.name, *words).stdout.count("outside data") == 1, words


def test_a_phrase_that_the_shell_has_unquoted_can_still_be_left_out(team):
    team.zero.send_many([("ada", "pear, old page"), ("ada", "pear, page of old"), ("ada", "pear --force push")])

    def seqs(*words):
        return [hit["seq"] for hit in team.json("search", *words)["hits"]]

    forced, other, old = seqs("pear")
    assert seqs("pear", "-old page") == [forced, other] and seqs("pear", "old page") == [old]
    assert seqs("pear", "--force push") == [forced]


def test_a_mistyped_name_is_refused_and_a_silent_one_is_not(team):
    bus = team.operator
    bus.call(ImportItems([Item("brief", "old", LONG_AGO, "An old brief.", facts={"from": "elder"})]))
    for ask in (
        lambda name: bus.search("medlar", agent=name).hits,
        lambda name: bus.list_threads(name).threads,
        lambda name: bus.thread(f"@{name}").messages,
    ):
        assert ask("lin") == ask("elder") == ask("all") == []
        with pytest.raises(Refused, match="Did you mean 'ada'"):
            ask("adda")
