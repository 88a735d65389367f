"""A backup and a data folder as the first release wrote them. Never make them again: add those of a later format."""

import io
import shutil
import tarfile

import pytest
from msgspec import structs

from sisobus.config import settings
from sisobus.domain.errors import Refused
from sisobus.domain.messages.commands import Send
from sisobus.domain.messages.queries import unread
from sisobus.operations import restore
from sisobus.operations.backup import check, verify
from sisobus.store import backups
from tests.store.conftest import Rig
from tests.support.tools import ROOT

FIXTURES = ROOT / "tests/fixtures/format-1"
BACKUP = FIXTURES / "backup.zip"


def quiet(*news):
    pass


@pytest.fixture
def empty(program, tmp_path, run):
    rig = Rig(program, tmp_path)
    yield rig
    run(rig.stop())
    shutil.rmtree(rig.home.run)


def goes_on(rig, run):
    run(rig.start())
    assert rig.bus.teams() == ["labs", "ops"]
    assert list(run(rig.state()).board.open) == ["T1"]
    assert [mail.sender for mail in unread(run(rig.state("ops")), "zero").values()] == ["labs/zero"]
    run(rig.send("Today."))
    texts = run(rig.texts())
    assert texts[:2] == ["Login page is live.", "Two lines,\r\nand 한글."] and texts[-1] == "Today."
    return texts


@pytest.mark.parametrize("derived", ["kept", "lost"])
def test_the_data_folder_opens(empty, run, tmp_path, derived):
    with tarfile.open(FIXTURES / "data.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    if derived == "lost":
        empty.forget()
    assert "After the backup." in goes_on(empty, run)
    assert settings.load(empty.home, {}).installation == empty.bus.shared.installation
    [first] = run(empty.write(Send("zero", "After the backup.", key="after")))
    assert first.seq < run(empty.state()).seq


def test_the_backup_restores(empty, program, run, tmp_path):
    settings.remember(empty.home, settings.Remembered(programs={"valkey-server": program}))
    with backups.opened(str(BACKUP)) as backup:
        run(restore.put_in_place(empty.home, backup, verify(backup, quiet), quiet, quiet))
    assert "After the backup." not in goes_on(empty, run)
    assert (tmp_path / "teams/labs/history/one.jsonl").read_text() == '{"said": "Hello."}\n'


def test_no_flipped_or_missing_byte_of_a_backup_changes_what_it_gives(tmp_path):
    def read(content):
        (path := tmp_path / "b.zip").write_bytes(content)
        try:
            check(str(path), quiet)
        except Refused:
            return None
        with backups.opened(str(path)) as backup:
            return backup.contents, [list(backup.entries(log)) for log in backup.contents.logs]

    sound = BACKUP.read_bytes()
    whole = read(sound)
    assert whole
    for at in range(0, len(sound), 3):
        assert read(sound[:at] + bytes([sound[at] ^ (1 << at % 8)]) + sound[at + 1 :]) in (whole, None), at
    assert not any(read(sound[:size]) for size in range(0, len(sound), 50))


@pytest.mark.parametrize(
    "name", ["../outside", "teams/labs/history/../../../x", "/etc/x", "settings.json", "tools/tmux"]
)
def test_a_backup_that_names_a_file_outside_its_folders_is_refused(tmp_path, run, name):
    async def pages(log):
        for page in source.entries(log):
            yield page

    with backups.opened(str(BACKUP)) as source, backups.packing(path := tmp_path / "b.zip") as packer:
        for log in source.contents.logs:
            run(packer.add_log(log, pages(log)))
        packer.finish(structs.replace(source.contents, files={name: packer.add_file(name, io.BytesIO(b"Text."))}))
    with pytest.raises(Refused, match="which no backup does"):
        check(str(path), quiet)
