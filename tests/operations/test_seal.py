"""The hash chain, and what `audit` says of a ledger that was edited."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from modelrank.fleet.jobs import publish
from modelrank.ledger import seal
from modelrank.ledger.tables import Resolution
from modelrank.ledger.tables.seal import Seal, sealed
from modelrank.ledger.tables.timetable import Turn
from tests.support.home import sighting


def edit(world, *statements):
    with world.ledger.write() as session:
        for statement in statements:
            session.execute(text(statement))


def first_fault(world, *options):
    ran = world.user.attempt("audit", *options)
    assert ran.code == 1
    return ran.out.splitlines()[0]


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE forecasts SET raw = 0.71 WHERE id >= 2", "forecasts row 2 was altered"),
        ("UPDATE calls SET reply = 'other' WHERE id = 3", "calls row 3 was altered"),
        ("UPDATE calls SET cost_usd = 0 WHERE id = 1", "calls row 1 was altered"),
        ("UPDATE resolutions SET source = 'x' WHERE id = 1", "resolutions row 1 was altered"),
        ("DELETE FROM bets WHERE id = 2", "bets row 2 was removed"),
        ("DELETE FROM bets WHERE id = 3", "bets row 3 was removed"),
        ("DELETE FROM seals WHERE id = 1", "seals row 2 does not follow"),
        ("DELETE FROM seals", "is not in the chain"),
    ],
)
def test_audit_names_the_first_row_that_was_changed(traded, statement, fault):
    assert not traded.faults()
    edit(traded, statement)
    assert fault in first_fault(traded)


@pytest.mark.slow
def test_a_chain_rebuilt_around_an_edit_loses_the_heads_that_were_given_out(traded):
    publish(traded.fleet)
    kept = traded.rows(Seal)[-1].hash
    traded.offer("d")
    traded.wake()
    assert seal.seal(traded.ledger) != kept
    traded.user.run("audit", "--head", kept[:12].upper())

    edit(traded, "UPDATE forecasts SET raw = 0.99", "DELETE FROM seals")
    seal.seal(traded.ledger)
    assert f"head {kept} is not in the chain" in first_fault(traded)

    edit(traded, "DELETE FROM snapshots")
    traded.user.run("audit")
    assert "is not in the chain" in first_fault(traded, "--head", kept)
    assert "is not a head" in traded.user.attempt("audit", "--head", "abc").err


def test_the_encoding_is_the_documented_one(traded):
    def digest(value):
        return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()

    def row(number, time, kind, source, evidence):
        return {
            "evidence": evidence,
            "id": number,
            "kind": kind,
            "known_at": "2026-01-01T00:00:00Z",
            "manual": False,
            "market": "a",
            "outcome": "YES",
            "probability": None,
            "source": source,
            "time": time,
        }

    evidence = {"alpha": ["é😀\x00", -0.0, None], "zeta": 1e22}
    rows = [
        row(1, "2026-01-01T00:00:00Z", "proposed", "test", evidence),
        row(2, "2026-01-02T00:00:00Z", "paid", "exchange", {}),
    ]
    *_, before, last = traded.rows(Seal)
    assert last.hash == digest([before.hash, "resolutions", [digest(row) for row in rows]])


def test_workers_that_seal_at_once_make_one_chain(traded, monkeypatch):
    monkeypatch.setattr(seal, "ROWS_PER_LINK", 3)
    traded.offer(*"defghijk")
    traded.wake()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(seal.seal, [traded.ledger] * 4))

    ends = [link.last_id for link in traded.rows(Seal) if link.table_name == "forecasts"]
    assert ends == [3, 6, 9, 11] and not traded.faults()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_row_that_commits_after_a_later_one_is_not_skipped(traded):
    def add(session):
        session.add(Resolution(time=traded.clock.now(), market="b", kind="reopened"))
        session.flush()

    with traded.ledger.write() as slow:
        add(slow)
        with traded.ledger.write() as quick:
            add(quick)
        seal.seal(traded.ledger, wait=0.1)
    seal.seal(traded.ledger)

    assert sorted(traded.rows(Seal)[-1].marks) == ["3", "4"] and not traded.faults()


def test_a_table_without_a_serial_id_cannot_opt_in():
    with pytest.raises(TypeError, match="serial primary key"):
        sealed(Turn)


@pytest.mark.slow
def test_a_replay_ends_sealed(any_user):
    tape = any_user.tape([sighting(model="m", probability=0.7, outcome="YES")])
    any_user.configure().run("replay", tape)
    report = any_user.run("audit").out
    assert "The seal holds" in report and "not sealed" not in report
