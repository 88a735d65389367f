"""deploy/, put to the tools that read it."""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import redis
import yaml

from sisobus.operations import units
from sisobus.store.durability import REQUIRED
from tests.integration.test_prometheus import Prometheus, program, promtool
from tests.support import tools
from tests.support.waiting import until

DEPLOY = tools.ROOT / "deploy"
PASSWORDS = {"REDIS_PASSWORD": "0123abcd", "GRAFANA_PASSWORD": "4567"}


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack, (tmp_path / "log").open("a") as log:

        def start(*command, **how):
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, **{"cwd": tmp_path} | how))
            stack.callback(process.terminate)
            return process

        yield start


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def ask(*command, **where):
    with suppress(redis.ConnectionError), redis.Redis(**where, retry=None, decode_responses=True) as server:
        return server.execute_command(*command)
    return None


@pytest.mark.parametrize(("system", "most_exposure"), [(False, 80), (True, 60)])
def test_systemd_accepts_the_units_and_finds_the_hub_confined(tmp_path, system, most_exposure):
    analyze = tools.need(shutil.which("systemd-analyze"), "systemd is not installed")
    (python := tmp_path / "100% $X").symlink_to(sys.executable)
    layout = units.Layout("sisobus", [str(python)], {"SISOBUS_HOME": "/usr/100%h $X's"})
    files = units.write(units.systemd(layout, system), tmp_path)
    how = {"env": {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}, "capture_output": True, "text": True}
    done = subprocess.run([analyze, "--system" if system else "--user", "verify", *files], **how)
    assert done.returncode == 0 and "sisobus" not in done.stderr, done.stderr
    done = subprocess.run([analyze, "security", "--offline=true", f"--threshold={most_exposure}", files[0]], **how)
    assert done.returncode == 0, done.stdout[-200:] + done.stderr


def compose(env):
    command = [tools.need(tools.conda("docker-compose"), "run `make test-services`"), "--env-file=/dev/null"]
    return subprocess.run(
        [*command, "config", "--format=json"], cwd=DEPLOY / "docker", env=env, capture_output=True, text=True
    )


def test_compose_needs_its_passwords_and_opens_nothing_to_the_network():
    assert "Put it in .env" in compose({}).stderr
    services = json.loads(compose(PASSWORDS).stdout)["services"]
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {"127.0.0.1"}
    mounted = [mount for one in services.values() for mount in one["volumes"] if mount["type"] == "bind"]
    assert len(mounted) == 5 and all(Path(mount["source"]).is_file() for mount in mounted)
    copied = re.findall(r"^COPY (?!--from)(.*) \S+$", (DEPLOY / "docker/Dockerfile").read_text(), re.MULTILINE)
    let_in = re.findall("^!(.*)", (DEPLOY / "docker/Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert " ".join(copied).split() == let_in and all((tools.ROOT / path).exists() for path in let_in)


def test_the_containers_commands_make_a_hub_that_prometheus_scrapes(own, start, tmp_path):
    """With Compose's own settings. Only the names, ports and folders are changed, to those of this machine."""
    services, (store, public) = json.loads(compose(PASSWORDS).stdout)["services"], free_ports(2)
    start(tools.server(), *services["redis"]["command"][1:], "--bind", "127.0.0.1", "--port", str(store))
    until(lambda: ask("PING", host="127.0.0.1", port=store, password=PASSWORDS["REDIS_PASSWORD"]))
    for name, value in services["hub"]["environment"].items():
        value = value.replace("redis:6379", f"127.0.0.1:{store}").replace("0.0.0.0:8443", f"127.0.0.1:{public}")
        own.env[name] = f"{tmp_path}{value}" if value.startswith("/") else value
    for volume in ("data", "scrape", "archive"):
        (tmp_path / volume).mkdir(mode=0o700)
    container = start(DEPLOY / "docker/entrypoint.sh", env=own.env)
    token = tmp_path / "scrape/sisobus.token"
    until(lambda: token.exists() and token.read_text(), 60, (tmp_path / "log").read_text)
    assert "PRIVATE" not in (tmp_path / "scrape/hub.crt").read_text()

    config = yaml.safe_load((DEPLOY / "docker/prometheus.yml").read_text())
    [job] = config["scrape_configs"]
    job["tls_config"]["server_name"] = job["static_configs"][0]["targets"][0].partition(":")[0]
    job["static_configs"][0]["targets"], job["scrape_interval"] = [f"localhost:{public}"], "1s"
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(DEPLOY / "prometheus/alerts.yml", tmp_path)
    promtool("check", "config", tmp_path / "prometheus.yml")
    scraper = start(
        program("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    )
    Prometheus(scraper, tmp_path / "log").comes_to("sisobus_store_up", 1)
    container.terminate()
    assert container.wait() == 0 and own.json("tick")["hub"] == "down"


def test_the_sentinel_recipe_keeps_a_teams_mail_through_a_failover(own, start, new_team, tmp_path):
    valkey = tools.need(tools.conda("valkey-server"), "run `make test-services`")
    recipe = re.search(r"```sh sentinel\n(.*?)```", (DEPLOY / "README.md").read_text(), re.DOTALL)[1]
    addresses, (port, watch), servers = [f"127.0.0.{n}" for n in (1, 2, 3)], free_ports(2), []
    for address in addresses:
        (folder := tmp_path / address).mkdir()
        env = {"ADDRESS": address, "PRIMARY": addresses[0], "FOLDER": str(folder), "PASSWORD": "0123abcd"}
        subprocess.run(["sh", "-ec", recipe], cwd=DEPLOY, env=env | {"PATH": own.env["PATH"]}, check=True)
        for file in folder.iterdir():  # The usual ports may be someone's.
            file.write_text(re.sub(r"\b(2?)6379\b", lambda found: str(watch if found[1] else port), file.read_text()))
        servers.append(start(valkey, folder / "redis.conf"))

    def at(address, port, *command):
        return ask(*command, host=address, port=port, password="0123abcd")

    def is_ready(address):
        view = at(address, watch, "SENTINEL MASTER", "sisobus")
        view = dict(zip(view[::2], view[1::2], strict=True)) if isinstance(view, list) else view or {}
        return (str(view.get("num-slaves")), str(view.get("num-other-sentinels"))) == ("2", "2")

    until(lambda: all((at(one, port, "INFO") or {}).get("master_link_status") == "up" for one in addresses[1:]))
    for address in addresses:
        start(Path(valkey).with_name("valkey-sentinel"), tmp_path / address / "sentinel.conf")
    until(lambda: all(map(is_ready, addresses)))
    with redis.Redis(addresses[2], port, password="0123abcd", decode_responses=True) as replica:
        assert replica.config_get(*REQUIRED) == REQUIRED
    places = ",".join(f"{address}:{watch}" for address in addresses)
    own.env["SISOBUS_REDIS_URL"] = f"redis+sentinel://:0123abcd@{places}/sisobus?sentinel_password=0123abcd"
    assert own.json("up")["redis_url"].startswith("redis+sentinel://")
    team = new_team(own)
    team.ada.report("Before.")
    servers[0].kill()
    own.client(token=team.tokens["ada"], timeout=90).report("After.")
    assert [mail.text for mail in team.zero.inbox()] == ["Before.", "After."]
    own.json("down")
