"""How a wait for a cap or for the pace is told, and when it ends."""

import pytest

from modelrank.ledger.tables import Wakeup
from tests.support.models import completion, forecasting
from tests.support.watched import OFTEN, budget_is_short, costs, on_sqlite


@pytest.mark.slow
def test_a_raised_cap_ends_the_concern_and_the_funnels_wait(fleet):
    budget_is_short(fleet)
    fleet.run(40)
    fleet.world.offer("b")
    assert "budget" in fleet.firing()
    (drop,) = fleet.funnel().drops
    assert drop.reason.startswith("the day's budget cannot pay")

    fleet.configure(budget={"usd_per_day": 100})
    fleet.run(40)

    assert fleet.firing() == {} and "doing its work" in fleet.page()


@pytest.mark.slow
@on_sqlite
def test_a_call_that_only_its_prompt_puts_over_the_cap_is_told(fleet):
    expensive_to_read = fleet.model.entry(input_usd_per_million=100, max_output_tokens=1000)
    fleet.user.mandate("general", OFTEN + "Think again. " * 300)
    fleet.configure(expensive_to_read, budget={"usd_per_day": 0.6}, run={"head_start": 1})
    costs(fleet, 0.09)
    fleet.run(120)
    assert 0.6 - fleet.found().status.budget.spent_usd > 0.09
    fleet.all_say("budget", "cannot pay for the next call", "budget.usd_per_day", "waiting")


@pytest.mark.slow
@on_sqlite
def test_a_short_wait_for_the_pace_is_shown_but_raises_nothing(fleet):
    fleet.user.mandate("general", OFTEN.replace("10s", "6h"))
    fleet.configure(budget={"usd_per_day": 1})
    costs(fleet, 0.33)
    for _ in range(2):
        fleet.world.pass_time(seconds=1)
        fleet.worker.loader.refresh()
        fleet.run(10)
        fleet.worker.engine.start("wakeup/general", None, turn="")
    fleet.run(40)
    assert "The day's pace holds wakeups back" in fleet.page()
    assert [note.key for note in fleet.found().notes] == ["pace"] and not fleet.hook.requests


@pytest.mark.slow
@on_sqlite
def test_a_fleet_waits_though_a_model_that_nobody_rolled_would_fit(fleet):
    fleet.user.mandate("honey", "---\nkeywords: honey\n---\nNo market is about honey.\n")
    cheap = fleet.model.entry("cheap", max_output_tokens=100)
    expensive = fleet.model.entry(input_usd_per_million=100, max_output_tokens=1000)
    fleet.configure(cheap, expensive, budget={"usd_per_day": 0.7}, run={"head_start": 1})

    def answer(body):
        usd = 0.0001 if body["model"] == "cheap" else 0.4
        return completion(forecasting(70)(body), usage={"cost": usd})

    fleet.model.behaviour = answer
    fleet.user.run("pause", "--model", "cheap")
    fleet.run(60)
    fleet.user.run("resume", "--model", "cheap")
    fleet.run(60)
    assert fleet.world.rows(Wakeup)[-1].status == "waiting"
    fleet.all_say("budget", "cannot pay for the next call", "budget.usd_per_day", "waiting")
