import subprocess
import sys

import pytest

import modelrank
from tests.support.home import ROOT, sighting


def test_importing_the_package_imports_nothing_else():
    script = "import modelrank, sys; assert not {'sqlalchemy', 'modelrank.api'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
    assert dir(modelrank) == ["Ledger", "ModelRankError", "ask", "open_ledger", "replay"]


@pytest.mark.slow
def test_the_board_and_tables_are_those_of_the_command_line(any_user, monkeypatch):
    rows = [sighting(m, model="sage", probability=0.8, cost_usd=0.01, outcome="YES") for m in "ab"]
    any_user.run("replay", any_user.tape(rows))
    for name, value in any_user.environment.items():
        monkeypatch.setenv(name, value)
    with modelrank.open_ledger() as ledger:
        assert ledger.board()["models"] == any_user.run("board", "--json").json["models"]
        for name in ledger.tables():
            exported = any_user.export(name)
            assert [list(row) for row in ledger.table(name)] == [list(row) for row in exported]
        assert ledger.table("bets")[0]["stake"] == float(any_user.export("bets")[0]["stake"])
        with pytest.raises(modelrank.ModelRankError, match="Choose from"):
            ledger.table("wagers")


def test_a_missing_ledger_is_not_created(tmp_path):
    with pytest.raises(modelrank.ModelRankError, match="There is no ledger"):
        modelrank.open_ledger(tmp_path / "nowhere")
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.slow
def test_a_replay_spends_only_when_told_to(honey, model, tmp_path):
    tape, where = honey.path / "tape.csv", {"into": tmp_path / "run", "home": honey.path}
    with pytest.raises(modelrank.ModelRankError, match=r"about 7 model calls, for about \$0\.0"):
        modelrank.replay(tape, **where)
    assert not model.requests
    with modelrank.replay(tape, **where, spend=True) as ledger:
        assert ledger.board()["models"][0]["forecasts"] == 41
    with modelrank.replay(tape, **where) as ledger:
        assert len(ledger.table("calls")) == len(model.requests) == 7


@pytest.mark.slow
def test_the_calls_that_a_replay_foretells_include_its_panels(user, model, tmp_path):
    user.configure(model.entry("a"), model.entry("b"), panels={"enabled": True})
    tape = user.tape([sighting(f"market {n}", outcome="YES") for n in range(16)])
    where = {"into": tmp_path / "run", "home": user.path}
    with pytest.raises(modelrank.ModelRankError, match="about 4 model calls"):
        modelrank.replay(tape, **where)
    with modelrank.replay(tape, **where, spend=True):
        assert len(model.requests) == 4
