"""A home on a disk that cannot be written."""

import lzma
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from modelrank.ledger import schema
from tests.support.home import ROOT, UserHome, sighting
from tests.support.world import World

NOBODY = 65534


@pytest.fixture
def shared_folder(monkeypatch):
    """Open to every user, unlike pytest's own or a checkout in root's home."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        migrations = shutil.copytree(schema.MIGRATIONS, Path(name) / "migrations")
        monkeypatch.setattr(schema, "MIGRATIONS", migrations)
        yield Path(name)


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it becomes an ordinary user meanwhile."""
    for path in [folder, *folder.iterdir()]:
        path.chmod(0o555)
    before = sorted(folder.iterdir())
    me = os.geteuid()
    os.seteuid(me or NOBODY)
    try:
        yield
    finally:
        os.seteuid(me)
        folder.chmod(0o755)
    assert sorted(folder.iterdir()) == before


def reads_alike(user, disk, folder):
    """`user` has the same ledger on an ordinary disk. Commands run there first, to be imported."""
    board, markets = user.board(), user.export("markets")
    saved = user.run("backup", folder / "ordinary.db").out
    user.attempt("pause")
    with read_only(disk.path):
        assert disk.board() == board
        assert disk.export("markets") == markets
        assert disk.run("backup", folder / "b.db").out == saved.replace("ordinary.db", "b.db")
        assert "is read-only" in disk.attempt("pause").err


@pytest.mark.slow
def test_a_ledger_at_rest(user, shared_folder):
    user.configure().run("replay", user.tape([sighting(model="m", probability=0.9)]))
    disk = UserHome(shutil.copytree(user.path, shared_folder / "disk"))
    reads_alike(user, disk, shared_folder)


@pytest.mark.slow
@pytest.mark.parametrize("without", ["nothing", "*-shm"])
def test_a_copy_of_a_ledger_in_use_is_read_with_its_log(user, shared_folder, without):
    world = World(user)
    with world.ledger:
        world.configure().offer("only in the log")
        ignore = shutil.ignore_patterns(without)
        disk = UserHome(shutil.copytree(user.path, shared_folder / "disk", ignore=ignore))
    reads_alike(user, disk, shared_folder)


@pytest.mark.slow
def test_an_older_format(user, shared_folder):
    user.home.ledger_file.write_bytes(
        lzma.decompress((ROOT / "tests/releases/format_1/ledger.db.xz").read_bytes())
    )
    disk = UserHome(shutil.copytree(user.configure().path, shared_folder / "disk"))
    reads_alike(user, disk, shared_folder)
