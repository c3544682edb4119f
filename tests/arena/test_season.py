"""From a calendar to the board, through the fleet's own jobs."""

import csv
import json
from datetime import UTC, date, datetime, timedelta

import pytest

from modelrank.fleet.jobs import all_jobs
from modelrank.operations.doctor.workload import arena_checks
from tests.support.arena import EARNINGS, FOMC, add_meeting, answer, board, entries, fields_asked
from tests.support.home import real_data
from tests.support.public_data import PublicData

CALENDAR = """type,time,title,ticker
fomc,2025-10-29 14:00 -04:00,FOMC October,
earnings,2025-11-19 16:20 -05:00,NVIDIA Q3,NVDA
"""


@pytest.fixture
def data(arena):
    with PublicData(arena.clock) as copies:
        yield copies


def run_jobs(world, *day):
    world.clock.time = datetime(*day, tzinfo=UTC)
    for job in all_jobs(world.fleet.settings):
        if job.name.startswith("arena"):
            job.run(world.fleet)


def real_row(name, **wanted):
    with real_data(name).open() as file:
        return next(row for row in csv.DictReader(file) if wanted.items() <= row.items())


def actuals(user, event):
    return {a["field"]: a for a in user.run("arena", "show", event, "--json").json["actuals"]}


@pytest.mark.slow
def test_an_earnings_report_and_a_rate_decision(arena, data, model):
    quarter = real_row("quarterly-revenue-eps.csv", ticker="NVDA", first_filed="2025-11-19")
    meeting = real_row("fomc-decisions.csv", date="2025-10-29")
    data.sec.companies["NVDA"] = json.loads(
        real_data("replies/sec/companyfacts_NVDA.json").read_text()
    )
    for day, value in csv.reader(real_data("replies/fred/DFEDTARU.csv").read_text().split()[1:]):
        data.fred.publish("DFEDTARU", day, value, on=day)

    def behave(body):
        if "revenue" in fields_asked(body):
            return answer(EARNINGS, revenue={"near": 56, "far": 50}[body["model"]])
        return answer(FOMC) if body["model"] == "near" else answer(decision="HOLD", rate_change=0)

    model.behaviour, arena.clock.time = behave, datetime(2025, 10, 1, tzinfo=UTC)
    sources = data.settings("sec", "fred")
    user = arena.configure(model.entry("near"), model.entry("far"), sources=sources).user
    user.run("arena", "import", user.write("calendar.csv", CALENDAR))
    with pytest.raises(Exception, match="Without any search: near, far"):
        arena_checks(arena.fleet)[0].run()
    for day, asked, resolved in (((10, 29), 2, 0), ((11, 3), 2, 1), ((11, 19), 4, 1)):
        run_jobs(arena, 2025, *day)
        assert (len(model.bodies), board(user)["near"]["resolved"]) == (asked, resolved)
    run_jobs(arena, 2025, 11, 20)

    revenue, eps = float(quarter["revenue_usd"]) / 1e9, float(quarter["eps_diluted_first"])
    filed, decided = actuals(user, "nvidia-q3"), actuals(user, "fomc-october")
    assert {name: a["value"] for name, a in filed.items()} == {"revenue": revenue, "eps_gaap": eps}
    assert quarter["accession"] in filed["revenue"]["source"]
    assert decided["decision"]["value"] == meeting["decision"].upper()
    assert decided["rate_change"]["value"] == float(meeting["change_bp"])
    # Revenue was 57.006 and EPS 1.30; the Fed cut by 25.
    expected = {"near": (100 + (89.94 + 90) / 2) / 2, "far": (25 + (29.94 + 90) / 2) / 2}
    assert {name: row["avg_score"] for name, row in board(user).items()} == pytest.approx(expected)
    exported = user.write("export.csv", user.run("arena", "export", "predictions").out)
    again = user.run("arena", "score", exported, "--json").json["models"]
    assert {row["model"]: row["avg_score"] for row in again} == pytest.approx(expected)
    assert (
        "2/2" in user.run("arena", "board").out
        and "eps_adjusted" in user.run("arena", "events").out
    )
    assert "whole" in user.run("audit").out


def test_payrolls_are_scored_as_first_released(arena, data):
    for series, period, value, on in (
        ("PAYEMS", 11, 160_000, date(2025, 12, 5)),
        ("PAYEMS", 11, 159_950, date(2026, 1, 9)),
        ("PAYEMS", 12, 160_100, date(2026, 1, 9)),
        ("PAYEMS", 12, 160_000, date(2026, 2, 6)),
        ("UNRATE", 12, 4.4, date(2026, 1, 9)),
    ):
        data.fred.publish(series, date(2025, period, 1), value, on=on)
    user = arena.configure(sources=data.settings("fred")).user
    user.run("arena", "add", "jobs", "Jobs", "--at", "2026-01-09T13:30Z")
    user.run("arena", "add", "jobs", "Stale", "--at", "2026-01-20", "period=2025-12")
    arena.pass_time(days=40)
    assert "came on 2026-01-09, not on 2026-01-20" in user.run("arena", "fetch").out
    found = {name: each["value"] for name, each in actuals(user, "jobs").items()}
    assert found == {"payrolls": 150, "unemployment": 4.4} and not actuals(user, "stale")


def test_a_source_gives_gross_margin_and_never_overrules_a_person(arena, data):
    data.sec.file("ACME", date(2025, 10, 1), date(2025, 12, 31), 8e8, 1e8, 0.5, on=date(2026, 2, 2))
    concepts = data.sec.companies["ACME"]["facts"]["us-gaap"]
    concepts["GrossProfit"] = concepts["NetIncomeLoss"]
    user = arena.configure(sources=data.settings("sec")).user
    user.run("arena", "add", "earnings", "Acme", "--at", "2026-01-28", "ticker=acme")
    arena.pass_time(days=28)
    assert "not filed yet" in user.run("arena", "fetch").out
    user.run("arena", "actual", "acme", "eps_gaap=0.51")
    arena.pass_time(days=5)
    user.run("arena", "fetch")
    found = {name: each["value"] for name, each in actuals(user, "acme").items()}
    assert found == {"eps_gaap": 0.51, "revenue": 0.8, "gross_margin": 12.5}


def test_only_an_approval_is_taken_from_openfda(arena, data):
    data.openfda.approve("Yes", date(2026, 1, 9))
    data.openfda.approve("Early", date(2026, 1, 2))
    user = arena.configure(sources=data.settings("openfda")).user
    for drug in ("Yes", "Early", "Silent"):
        user.run("arena", "add", "fda", drug, "--at", "2026-01-09", f"drug={drug}")
    arena.pass_time(days=60)
    shown = user.run("arena", "fetch").out
    assert actuals(user, "yes")["decision"]["value"] == "APPROVAL"
    assert not actuals(user, "early") and not actuals(user, "silent")
    assert "before the event" in shown and "entered by hand" in shown


@pytest.mark.slow
def test_run_predicts_what_is_due(user, model):
    model.behaviour = lambda _: answer()
    user.configure(model.entry())
    for name, hours in (("soon", 12), ("later", 48)):
        add_meeting(user, name, (datetime.now(UTC) + timedelta(hours=hours)).isoformat())
    user.run("run", "--once")
    assert entries(user, "soon")["small"]["status"] == "ok" and not entries(user, "later")
