"""`status`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.shared import AsJson, home_of, ledger_of, show, show_json, show_table
from modelrank.config.clock import SystemClock, iso
from modelrank.display.formats import dollars, duration, size

if TYPE_CHECKING:
    from modelrank.operations.status import ModelStatus, Pulse, Status, StrategyStatus

app = typer.Typer()
PULSES_SHOWN = 15
STAGES = ("seen", "matched", "forecast", "edge", "filled")


@app.command()
def status(
    context: typer.Context,
    strategies: Annotated[
        bool, typer.Option("--strategies", help="Each strategy's funnel, and why markets dropped.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the work done of late, the money left, and what needs attention."""
    from modelrank.operations.concerns import concerns
    from modelrank.operations.status import read_status

    home = home_of(context)
    settings, now = home.settings(), SystemClock().now()
    with ledger_of(home, create=home.settings_file.exists()) as ledger, ledger.read() as session:
        found = read_status(session, settings, now, funnels=strategies or as_json)
    attention = concerns(found, settings)
    if as_json:
        show_json(json.loads(json.dumps(asdict(found) | {"concerns": attention}, default=iso)))
        return
    for name, text in _summary(found):
        show(f"{name:<12}{text}")
    if strategies:
        _table(("Strategy", "Woke", "Cash", *map(str.title, STAGES)), _strategy_rows(found), 2)
        _table(("Strategy", "Not reaching", "Because", "Markets"), _drop_rows(found), 3)
    else:
        headings = "Model", "State", "Calls", "Errors", "Invalid", "$ a call", "Today"
        _table(headings, map(_model_row, found.models), 2)
        _pulses("Source", found.sources)
        _table(("Source", "Skipped", "Times"), _skipped_rows(found.sources), 2)
        _pulses("Job", found.jobs)
    show("\nNeeds attention:" if attention else "\nNothing needs attention.")
    for message in attention.values():
        show(f"- {message}")


def _summary(status: "Status") -> Iterable[tuple[str, str]]:
    work, money, disk = status.work, status.budget, status.disk
    wakeups = f"{sum(work.wakeups.values()):,} wakeups"
    wakeups += f" ({_counts(work.wakeups)})" if work.wakeups else ""
    paused = sum(strategy.paused for strategy in status.strategies)
    yield "Fleet", _state(status)
    if last := work.last_wakeup:
        outcome = last.status + (f": {last.error}" if last.error else "")
        yield "Last wakeup", f"{last.id}, {_ago(last.time, status.time)}, {outcome}"
    yield "Last 24 h", f"{wakeups}, {work.bets:,} bets"
    spent = f"{dollars(money.charged_usd)} spent today"
    if money.held_usd:
        spent += f", {dollars(money.held_usd)} set aside for calls in flight"
    yield "Budget", f"{spent}, {dollars(money.left_usd)} left of {dollars(money.cap_usd)}"
    yield "Strategies", f"{len(status.strategies)}" + (f", {paused} paused" if paused else "")
    yield "Markets", _counts(status.markets.by_status) or "none"
    sizes = (disk.ledger_bytes, ""), (disk.bytes_per_day, " more a day"), (disk.free_bytes, " free")
    yield "Ledger", ", ".join(size(n) + what for n, what in sizes if n is not None)
    yield "Seal", status.seal_head or "nothing sealed yet"


def _state(status: "Status") -> str:
    if status.kind == "replay":
        return f"a replay, at {status.time:%Y-%m-%dT%H:%MZ}"
    workers = ", ".join(status.live_workers)
    marks = ["stalled"] * bool(status.stalled) + ["paused"] * status.paused
    return ", ".join([*marks, f"running on {workers}" if workers else "no worker is running"])


def _model_row(model: "ModelStatus") -> Sequence[object]:
    state = f"out until {model.out_until:%m-%d %H:%M}" if model.out_until else "ready"
    state = "too dear" if model.too_dear else state
    today = dollars(model.spent_usd)
    today += "" if model.cap_usd is None else f" of {dollars(model.cap_usd)}"
    counts = model.calls, model.errors, model.invalid
    return (
        model.name,
        "paused" if model.paused else state,
        *counts,
        dollars(model.usd_per_call),
        today,
    )


def _strategy_rows(status: "Status") -> Iterable[Sequence[object]]:
    for row in status.strategies:
        stages = (getattr(row.funnel, stage) for stage in STAGES)
        yield _name(row), _ago(row.last_wakeup_at, status.time), f"{row.cash:,.0f}", *stages


def _drop_rows(status: "Status") -> Iterable[Sequence[object]]:
    for row in status.strategies:
        for drop in row.funnel.drops if row.funnel else ():
            yield row.id, drop.stage, drop.reason, drop.markets


def _name(strategy: "StrategyStatus") -> str:
    return f"{strategy.id} (paused)" if strategy.paused else strategy.id


def _pulses(kind: str, pulses: Sequence["Pulse"]) -> None:
    """The failing first, then the longest silent."""
    ordered = sorted(pulses, key=lambda p: (not p.failing, -(p.age_seconds or 0)))
    rows = [(p.name, _age(p.age_seconds), "failed" if p.failing else "ok") for p in ordered]
    _table((kind, "Last success", "Last try"), rows[:PULSES_SHOWN], 3)
    if len(rows) > PULSES_SHOWN:
        show(f"And {len(rows) - PULSES_SHOWN} more, which --json lists.")


def _skipped_rows(sources: Sequence["Pulse"]) -> Iterable[Sequence[object]]:
    for source in sources:
        for reason, count in source.detail.get("skipped", {}).items():
            yield source.name, reason, count


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: int) -> None:
    if rows := list(rows):
        show()
        show_table(headings, rows, left)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))


def _ago(time: datetime | None, now: datetime) -> str:
    return _age((now - time).total_seconds() if time else None)


def _age(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    return f"{duration(timedelta(seconds=max(seconds, 0)))} ago"
