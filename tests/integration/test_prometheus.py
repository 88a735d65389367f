"""`/metrics` and the files in `deploy/`, against Debian's Prometheus."""

import http.client
import json
import re
import shutil
import subprocess
from collections import Counter
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from sisobus.hub.metrics import MODELS
from tests.support import tools
from tests.support.lookalike import Lookalike
from tests.support.transcripts import lines, reply
from tests.support.waiting import until

SHIPPED = tools.ROOT / "deploy/prometheus"
ALERTS = yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((tools.ROOT / "deploy/grafana/sisobus.json").read_text())["panels"]
EVENTS = "sisobus_events_total"


def program(name):
    return tools.need(shutil.which(name, path=tools.OUTER_ENV["PATH"]), f"{name} is absent: apt-get install prometheus")


def promtool(*words, stdin=""):
    done = subprocess.run([program("promtool"), *words], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def get(address, path, **headers):
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


class Endpoint:
    def __init__(self, site):
        operator = site.client()
        self.address = operator.info().url.removeprefix("http://")
        self.token = operator.create_token("scraper", "metrics").token

    def text(self):
        status, text = get(self.address, "/metrics", Authorization=f"Bearer {self.token}")
        assert status == 200, text
        return text

    def series(self, team, *types):
        """The team's values, by name and then the values of the other labels in the order of their names."""
        return {
            (sample.name, *[value for name, value in sorted(sample.labels.items()) if name != "team"]): sample.value
            for family in text_string_to_metric_families(self.text())
            for sample in family.samples
            if sample.labels.get("team") == team.name and (not types or family.type in types)
        }

    def names(self):
        return set(re.findall(r"^# TYPE (\w+)", self.text(), re.MULTILINE))


class Prometheus:
    def __init__(self, process, log):
        self.process, self.log = psutil.Process(process.pid), log

    def _address(self):
        assert self.process.status() != psutil.STATUS_ZOMBIE, self.log.read_text()
        ports = [one.laddr.port for one in self.process.net_connections() if one.status == psutil.CONN_LISTEN]
        return ports and f"127.0.0.1:{ports[0]}"

    def values(self, expression):
        address = until(self._address)
        until(lambda: get(address, "/-/ready")[0] == 200)
        status, text = get(address, f"/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, f"{expression}: {text}"
        return [float(one["value"][1]) for one in json.loads(text)["data"]["result"]]

    def comes_to(self, expression, value):
        until(
            lambda: self.values(expression) == [pytest.approx(value, abs=1e-9)],
            what=lambda: f"{expression} is {self.values(expression)}, not {value}\n{self.log.read_text()}",
        )


@contextmanager
def scraping(endpoint, folder):
    shutil.copytree(SHIPPED, folder)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    [job] = config["scrape_configs"]
    job["static_configs"][0]["targets"], config["global"]["scrape_interval"] = [endpoint.address], "500ms"
    (folder / job["authorization"]["credentials_file"]).write_text(f"{endpoint.token}\n")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=log) as process,
    ):
        try:
            yield Prometheus(process, folder / "log")
        finally:
            process.kill()


def as_grafana_asks(target):
    return target["expr"].replace("$team", ".+").replace("$__rate_interval", "1m")


def spend(team, agent, *replies):
    def counted():
        return sum(model.requests for model in team.operator.cost().models.values())

    before = counted()
    agent.write(lines(*replies))
    until(lambda: counted() == before + len(replies))


def counters(endpoint, team):
    """Workers may add events at any time, so the counts of those are held against the log, and left out."""

    def counts_the_log():
        series = endpoint.series(team)
        events = {key[1]: value for key, value in series.items() if key[0] == EVENTS}
        return events == Counter(entry["type"] for entry in team.operator.log())

    until(counts_the_log)
    return {key: value for key, value in endpoint.series(team, "counter", "histogram").items() if key[0] != EVENTS}


def test_prometheus_gets_what_sisobus_cost_says_also_after_a_kill_and_a_replay(own, new_team, tmp_path):
    """One story, since Prometheus takes five seconds to begin scraping and the rest fits into that wait."""
    program("prometheus")
    shop, labs, endpoint = new_team(own), new_team(own), Endpoint(own)
    with scraping(endpoint, tmp_path / "prometheus") as prometheus:
        ada, zero = Lookalike(shop, tmp_path, "ada"), Lookalike(labs, tmp_path, "zero")
        ada.write(lines({"type": "new"}))
        # Against the alphabet, so that a snapshot that sorted them would move models into `other`.
        unpriced = [reply(model=f"mystery-{n}") for n in range(99, 99 - MODELS, -1)]
        spend(shop, ada, reply(output=123_457), *unpriced, reply(model="claude-opus-4-5", output=7_001))
        spend(labs, zero, reply(model="claude-opus-4-5", output=33_333, cache_read_input_tokens=90_001))
        shop.operator.ack(shop.zero.report("Done.").id)

        before = [counters(endpoint, team) for team in (shop, labs)]
        assert before[0]["sisobus_cost_usd_total", "other", "owner"] > 0
        assert before[0]["sisobus_skipped_records_total",] == before[0]["sisobus_delivery_seconds_count",] == 1
        own.kill()
        shop.operator.status()
        assert [counters(endpoint, team) for team in (shop, labs)] == before
        shop.json("replay")
        assert [counters(endpoint, team) for team in (shop, labs)] == before

        promtool("check", "config", tmp_path / "prometheus/prometheus.yml")
        promtool("check", "metrics", stdin=endpoint.text())
        cost = own.json("cost", "--all")
        assert cost["usd"] > 2 and cost["models"]["mystery-99"]["usd"] is None
        expressions = [as_grafana_asks(target) for panel in PANELS for target in panel["targets"]]
        expressions += [alert["expr"] for alert in ALERTS]
        named = set(re.findall(r"sisobus_\w+", " ".join(expressions)))
        assert {name.removesuffix("_bucket") for name in named} <= endpoint.names()

        prometheus.comes_to("sum(sisobus_cost_usd_total)", cost["usd"])
        prometheus.comes_to("sum(sisobus_unpriced_tokens_total)", 11 * MODELS)
        prometheus.comes_to('sum(sisobus_tokens_total{kind="cache_read"})', 90_001)
        statuses = [team.operator.status() for team in (shop, labs)]
        for panel, figure in zip(PANELS, ("live_agents", "resident_tokens", "usd_today"), strict=False):
            prometheus.comes_to(as_grafana_asks(panel["targets"][0]), sum(getattr(one, figure) for one in statuses))
        for expression in expressions:
            prometheus.values(expression)


def test_series_do_not_grow_with_owners_that_have_gone_or_with_the_names_of_models(team, tmp_path):
    endpoint, zero = Endpoint(team.site), Lookalike(team, tmp_path)

    def series_after(numbers):
        zero.write(lines(*[reply(model=f"model-{n}-{more}") for n in numbers for more in range(MODELS)]))
        for n in numbers:
            team.operator.add_agent(f"owner{n}")
            team.operator.send(f"owner{n}", "For when you wake.", quiet=True)
            team.operator.close_agent(f"owner{n}")
        until(lambda: f"model-{numbers[-1]}-{MODELS - 1}" in team.operator.cost().models)
        # Which types of event have come by now is a race, and the catalogue bounds them.
        return {key: value for key, value in endpoint.series(team).items() if key[0] != EVENTS}

    zero.write(lines(reply(model="other"), reply(model='a "b"\\\n')))
    few, many = series_after(range(1)), series_after(range(1, 16))
    assert many.keys() == few.keys()
    unpriced = sum(value for key, value in many.items() if key[0] == "sisobus_unpriced_tokens_total")
    assert unpriced == 11 * (2 + 16 * MODELS)
    promtool("check", "metrics", stdin=endpoint.text())


def test_only_mail_that_is_meant_to_wake_has_an_age_and_a_pause_is_shown(team):
    endpoint = Endpoint(team.site)
    team.zero.send("ada", "For when you wake.", quiet=True)
    series = endpoint.series(team)
    assert (series["sisobus_inbox_depth", "ada"], series["sisobus_inbox_age_seconds", "ada"]) == (1, 0)
    assert ("sisobus_agent_held", "ada") not in series
    waking = team.zero.send("ada", "Wake up.")
    assert endpoint.series(team)["sisobus_inbox_age_seconds", "ada"] > 0
    team.ada.ack(waking.id)
    assert endpoint.series(team)["sisobus_inbox_age_seconds", "ada"] == 0
    team.operator.pause_team()
    assert endpoint.series(team)["sisobus_agent_held", "ada"] == 1


def test_a_broadcast_does_not_grow_old_for_a_parked_agent(team, tmp_path):
    endpoint, _ = Endpoint(team.site), Lookalike(team, tmp_path, "bo")
    team.operator.park("bo")
    until(lambda: team.state_of("bo") == "parked")
    team.zero.send("all", "Lunch.")
    series = endpoint.series(team)
    assert (series["sisobus_inbox_depth", "bo"], series["sisobus_inbox_age_seconds", "bo"]) == (1, 0)
    assert series["sisobus_inbox_age_seconds", "ada"] > 0 == series["sisobus_live_agents",]


def test_every_alert_fires_and_stays_quiet_and_says_what_to_do():
    promtool("test", "rules", SHIPPED / "alerts.test.yml")
    stories = yaml.safe_load((SHIPPED / "alerts.test.yml").read_text())["tests"]
    tested = {(one["alertname"], bool(one["exp_alerts"])) for story in stories for one in story["alert_rule_test"]}
    assert tested == {(alert["alert"], fires) for alert in ALERTS for fires in (True, False)}
    assert all(alert["annotations"]["next_step"] for alert in ALERTS)


def test_the_manual_lists_every_metric_and_alert(shared):
    listed = set(re.findall(r"^\| `([sS]isobus\w+)`", (tools.ROOT / "docs/metrics.md").read_text(), re.MULTILINE))
    assert listed == Endpoint(shared).names() | {alert["alert"] for alert in ALERTS}
