"""A hub whose certificate changes, goes missing or does not fit."""

import os

from sisobus.config import settings
from tests.support.certificates import certificate, with_tls
from tests.support.waiting import until


def test_a_renewed_certificate_is_taken_up_and_a_lost_one_stops_only_other_machines(own):
    hub, clients = with_tls(own.folder)
    token = own.json("token", "create", "me", "--scope", "read", env=hub)["token"]
    cert, key = certificate(own.folder, "renewed")
    os.replace(key, hub["SISOBUS_TLS_KEY"])
    os.link(cert, f"{cert}.copy")
    os.replace(f"{cert}.copy", hub["SISOBUS_TLS_CERT"])
    own.env, local = own.env | clients | {"SISOBUS_CA_FILE": cert}, own.env
    until(lambda: own.run("team", "list", token=token).returncode == 0)
    own.env = local
    own.json("down")
    os.unlink(hub["SISOBUS_TLS_KEY"])
    [public] = [line for line in own.run("doctor").stdout.splitlines() if " public " in line]
    assert public.startswith("fail") and "SISOBUS_TLS_KEY" in public


def test_a_key_of_another_certificate_is_refused_and_not_remembered(own):
    hub = with_tls(own.folder)[0] | {"SISOBUS_TLS_KEY": certificate(own.folder, "other")[1]}
    assert own.refusal("up", env=hub)["code"] == "bad_certificate"
    assert settings.load(own.home, {}).settings.listen == "off"
