"""What only the real pi does."""

import pytest

pytestmark = pytest.mark.parametrize("harness", ["pi"])


def test_mail_waits_while_it_compacts(box):
    box.spawn()
    assert box.stop("first parcel") == "idle"
    (box.box / "hold").touch()
    box.type("/compact")
    box.shows("Compacting")
    id = box.send("please run: echo once >>ledger", "--urgent")
    assert "compacting" in box.run("sisobus", "park", "zero").stderr and box.status(id) == "stored"
    (box.box / "hold").unlink()
    assert box.stop() == "idle"
    assert (box.channels(id), (box.box / "shop/ledger").read_text()) == (["extension"], "once\n")


def test_urgent_mail_that_esc_moves_into_the_box_comes_once_and_blocks_nothing(box):
    box.spawn()
    box.send("please wait")
    box.until(box.requests)
    urgent = box.send("stop now", "--urgent")
    box.reaches(urgent, "sent")
    box.keys("Escape")
    box.shows("aborted")
    (box.box / "go").touch()
    assert box.stop("second parcel") == "idle"
    assert (box.heard("stop now"), box.heard("second parcel"), box.status(urgent)) == (1, 1, "received")
