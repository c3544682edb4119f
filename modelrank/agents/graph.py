"""Runs a *wakeup*, one turn of a strategy, in five steps: open, gather, answer, calibrate, trade.

Live trading, replays and the demo all use this one graph.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from structlog.contextvars import bound_contextvars

from modelrank.agents.context import Fleet
from modelrank.agents.opening import OpenedWakeup, keep_evidence, open_wakeup
from modelrank.agents.steps import Steps
from modelrank.agents.trading import Result, close_wakeup
from modelrank.config.logs import log
from modelrank.forms.binary import Forecasts
from modelrank.router.budget import OverBudget
from modelrank.router.request import Answer


class State(TypedDict, total=False):
    strategy: str
    slot: str | None
    plan: OpenedWakeup | None
    answer: Answer[Forecasts]
    calibrated: dict[str, float]
    result: Result


@dataclass(frozen=True)
class WakeupContext:
    fleet: Fleet
    steps: Steps


def wake(fleet: Fleet, steps: Steps, strategy: str, slot: str | None = None) -> Result | None:
    """Runs one turn of a strategy, from choosing markets to betting. Returns None if it is idle.

    A `slot` names a scheduled turn, in which the strategy wakes at most once.
    """
    return _run(fleet, steps, {"strategy": strategy, "slot": slot})


def carry_on(fleet: Fleet, steps: Steps, plan: OpenedWakeup) -> Result:
    """Runs the rest of a strategy's turn, whose markets and entrant are already chosen."""
    result = _run(fleet, steps, {"strategy": plan.strategy, "plan": plan})
    assert result is not None
    return result


def _run(fleet: Fleet, steps: Steps, state: State) -> Result | None:
    with bound_contextvars(strategy=state["strategy"]):
        final: State = _graph().invoke(state, context=WakeupContext(fleet, steps))
        if result := final.get("result"):
            log.info("wakeup", model=_plan(final).model, **vars(result))
    return result


def _plan(state: State) -> OpenedWakeup:
    assert state["plan"] is not None
    return state["plan"]


def _open(state: State, runtime: Runtime[WakeupContext]) -> State:
    fleet, steps = runtime.context.fleet, runtime.context.steps
    strategy, slot = state["strategy"], state["slot"]
    return {"plan": steps.transaction("open", lambda s: open_wakeup(s, fleet, strategy, slot))}


def _gather(state: State, runtime: Runtime[WakeupContext]) -> State:
    fleet, plan = runtime.context.fleet, _plan(state)

    def gather() -> OpenedWakeup:
        informed = replace(plan, brief=plan.driver.gather(plan.brief))
        if informed.brief.evidence:
            with fleet.ledger.write() as session:
                keep_evidence(session, informed)
        return informed

    return {"plan": plan if plan.answered else runtime.context.steps.step("gather", gather)}


def _answer(state: State, runtime: Runtime[WakeupContext]) -> State:
    plan = _plan(state)
    attempt = plan.attempt(runtime.context.fleet)

    def ask() -> Answer[Forecasts]:
        try:
            return plan.brief.mended(plan.entrant.answer(plan.brief, attempt))
        except OverBudget as reason:
            return Answer("waiting", error=str(reason))

    return {"answer": runtime.context.steps.step("answer", ask)}


def _calibrate(state: State, runtime: Runtime[WakeupContext]) -> State:
    fleet, plan, forecasts = runtime.context.fleet, _plan(state), state["answer"].value
    if forecasts is None:
        return {"calibrated": {}}

    def adjust() -> dict[str, float]:
        with fleet.ledger.read() as session:
            curve = fleet.calibrator.curve(session, plan.strategy, plan.model_id)
        return curve.adjust_all(forecasts.probabilities, plan.brief.events)

    return {"calibrated": runtime.context.steps.step("calibrate", adjust)}


def _trade(state: State, runtime: Runtime[WakeupContext]) -> State:
    fleet, steps = runtime.context.fleet, runtime.context.steps
    given = _plan(state), state["answer"], state["calibrated"]
    return {"result": steps.transaction("trade", lambda s: close_wakeup(s, fleet, *given))}


@cache
def _graph() -> Any:
    graph = StateGraph(State, context_schema=WakeupContext)
    graph.add_node("open", _open)
    graph.add_sequence(
        [("gather", _gather), ("answer", _answer), ("calibrate", _calibrate), ("trade", _trade)]
    )
    graph.add_conditional_edges(START, lambda state: "gather" if "plan" in state else "open")
    graph.add_conditional_edges("open", lambda state: "gather" if state["plan"] else END)
    return graph.compile()
