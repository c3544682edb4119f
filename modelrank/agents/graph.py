"""The wakeup, as one graph for live trading, replays and the demo."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from structlog.contextvars import bound_contextvars

from modelrank.agents.context import Fleet
from modelrank.agents.opening import Plan, open_wakeup
from modelrank.agents.reading import read_up
from modelrank.agents.steps import Steps
from modelrank.agents.trading import Result, close_wakeup
from modelrank.config.logs import log
from modelrank.entrants.algorithm import ask_algorithm
from modelrank.entrants.model import Opinion, ask_model
from modelrank.evidence.gather import Gathered


class State(TypedDict, total=False):
    strategy: str
    slot: str | None
    plan: Plan | None
    gathered: Gathered
    opinion: Opinion
    calibrated: dict[str, float]
    result: Result


@dataclass(frozen=True)
class Context:
    fleet: Fleet
    steps: Steps


def wake(fleet: Fleet, steps: Steps, strategy: str, slot: str | None = None) -> Result | None:
    """One wakeup, at most once per `slot`. None if the strategy had nothing to do."""
    return _run(fleet, steps, {"strategy": strategy, "slot": slot})


def carry_on(fleet: Fleet, steps: Steps, plan: Plan, opinion: Opinion | None = None) -> Result:
    """The rest of a wakeup that has been opened, or whose forecast was recorded earlier."""
    state: State = {"strategy": plan.strategy, "plan": plan}
    if opinion:
        state["opinion"] = opinion
    result = _run(fleet, steps, state)
    assert result is not None
    return result


def _run(fleet: Fleet, steps: Steps, state: State) -> Result | None:
    with bound_contextvars(strategy=state["strategy"]):
        final: State = _graph().invoke(state, context=Context(fleet, steps))
        if (result := final.get("result")) and (plan := final["plan"]):
            log.info("wakeup", model=plan.model and plan.model[0], **vars(result))
    return result


def _plan(state: State) -> Plan:
    assert state["plan"] is not None
    return state["plan"]


def _choose_and_roll(state: State, runtime: Runtime[Context]) -> State:
    fleet, steps = runtime.context.fleet, runtime.context.steps
    strategy, slot = state["strategy"], state["slot"]
    return {"plan": steps.transaction("open", lambda s: open_wakeup(s, fleet, strategy, slot))}


def _gather(state: State, runtime: Runtime[Context]) -> State:
    fleet, plan = runtime.context.fleet, _plan(state)
    evidence, gathered = runtime.context.steps.step("gather", lambda: read_up(fleet, plan))
    return {
        "plan": replace(plan, brief=replace(plan.brief, evidence=evidence)),
        "gathered": gathered,
    }


def _forecast(state: State, runtime: Runtime[Context]) -> State:
    fleet, plan = runtime.context.fleet, _plan(state)

    def ask() -> Opinion:
        if plan.model_id is None:
            return ask_algorithm(fleet, plan, state["gathered"])
        return ask_model(fleet, plan)

    return {"opinion": runtime.context.steps.step("forecast", ask)}


def _calibrate(state: State, runtime: Runtime[Context]) -> State:
    fleet, plan, views = runtime.context.fleet, _plan(state), state["opinion"].views
    if views is None:
        return {"calibrated": {}}

    def adjust() -> dict[str, float]:
        with fleet.ledger.read() as session:
            curve = fleet.calibrator.curve(session, plan.strategy, plan.model_id)
        return {market: curve.adjust(raw) for market, raw in views.probabilities.items()}

    return {"calibrated": runtime.context.steps.step("calibrate", adjust)}


def _size_and_trade(state: State, runtime: Runtime[Context]) -> State:
    fleet, steps = runtime.context.fleet, runtime.context.steps
    given = _plan(state), state["opinion"], state["calibrated"]
    return {"result": steps.transaction("trade", lambda s: close_wakeup(s, fleet, *given))}


def _entry(state: State) -> str:
    return "calibrate" if "opinion" in state else "gather" if "plan" in state else "choose_and_roll"


@cache
def _graph() -> Any:
    graph = StateGraph(State, context_schema=Context)
    graph.add_node("choose_and_roll", _choose_and_roll)
    graph.add_sequence(
        [
            ("gather", _gather),
            ("forecast", _forecast),
            ("calibrate", _calibrate),
            ("size_and_trade", _size_and_trade),
        ]
    )
    graph.add_conditional_edges(START, _entry)
    graph.add_conditional_edges("choose_and_roll", lambda s: "gather" if s["plan"] else END)
    return graph.compile()
