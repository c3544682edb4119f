"""Defines `modelrank status` and `logs`, which show the strategies' recent work and problems."""

import json
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modelrank.cli.home import find_home, home_ledger
from modelrank.cli.shared import AsJson, now, show, show_json, show_table, tell
from modelrank.config.clock import iso
from modelrank.config.errors import InputError, ModelRankError
from modelrank.display.formats import count, dollars, duration, size

if TYPE_CHECKING:
    from modelrank.config.logs import Event
    from modelrank.operations.assessment.assess import Assessment
    from modelrank.operations.funnel import Funnel
    from modelrank.operations.status import HealthReport, ModelStatus, Status

app = typer.Typer()
HEALTH_ROWS_SHOWN = 15
STAGES = ("seen", "matched", "forecast", "edge", "filled")


@app.command()
def status(
    strategies: Annotated[
        bool, typer.Option("--strategies", help="Show why each strategy bets or does not.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the work done of late, the money left, and what needs attention."""
    from modelrank.fleet.catch_up.missed import offers
    from modelrank.operations.assessment.assess import assess
    from modelrank.operations.funnel import read_funnels

    home = find_home()
    try:
        settings = home.settings()
    except InputError as error:
        advice = "The settings have a fault. A running fleet keeps the last good ones."
        raise ModelRankError(f"{error}\n{advice}") from None
    time = now()
    with home_ledger(create=home.settings_file.exists()) as ledger, ledger.read() as session:
        verdict = assess(session, settings, time)
        found = verdict.status
        names = [row.id for row in found.strategies] if strategies or as_json else []
        funnels = read_funnels(session, settings, time, names)
        catch_ups = offers(session, settings, time)
    if as_json:
        document = _document(verdict, funnels) | {"catch_up": catch_ups}
        show_json(json.loads(json.dumps(document, default=iso)))
        return
    show(f"{'Fleet':<12}{_state(verdict)}")
    for name, text in _summary(found):
        show(f"{name:<12}{text}")
    if strategies:
        headings = ("Strategy", "Woke", "Cash", *map(str.title, STAGES))
        _table(headings, _strategy_rows(found, funnels), 2)
        _table(("Strategy", "Not reaching", "Because", "Markets"), _drop_rows(funnels), 3)
        show()
        for funnel in funnels:
            show(f"{funnel.strategy}: {funnel.outlook}")
    else:
        columns = "Model", "State", "Calls", "Errors", "Invalid", "$ a call", "Today"
        _table(columns, map(_model_row, found.models), 2)
        _health_table("Source", found.sources)
        _table(("Source", "Skipped", "Times"), _skipped_rows(found.sources), 2)
        _health_table("Job", found.jobs)
    if catch_ups:
        show("\n" + "\n".join(catch_ups.values()))
    _conclude(verdict)


def _document(verdict: "Assessment", funnels: Sequence["Funnel"]) -> dict[str, Any]:
    document = asdict(verdict.status)
    for strategy, funnel in zip(document["strategies"], funnels, strict=True):
        strategy["funnel"] = asdict(funnel)
    return document | {
        "state": verdict.state,
        "stalled": verdict.stalled,
        "concerns": verdict.messages(),
        "notes": {note.key: str(note) for note in verdict.notes},
    }


def _conclude(verdict: "Assessment") -> None:
    show(f"\n{verdict.work}")
    for note in verdict.notes:
        show(f"Warning: {note}")
    if verdict.concerns:
        show("Needs attention:")
    elif not verdict.notes:
        show("Nothing needs attention.")
    for concern in verdict.concerns:
        show(f"- {concern.sentence}\n  {concern.remedy}")


def _summary(status: "Status") -> Iterable[tuple[str, str]]:
    """Yields the label and the text of each line in the summary at the top of `status`."""
    work, money, disk = status.work, status.budget, status.disk
    wakeups = count(sum(work.wakeups.values()), "wakeup")
    wakeups += f" ({_counts(work.wakeups)})" if work.wakeups else ""
    paused = sum(strategy.paused for strategy in status.strategies)
    if last := work.last_wakeup:
        outcome = last.status + (f": {last.error}" if last.error else "")
        yield "Last wakeup", f"{last.id}, {_ago(last.time, status.time)}, {outcome}"
    yield "Last 24 h", f"{wakeups}, {count(work.bets, 'bet')}"
    spent = f"{dollars(money.charged_usd)} spent today"
    if money.held_usd:
        spent += f", {dollars(money.held_usd)} set aside for calls in flight"
    yield "Budget", f"{spent}, {dollars(money.left_usd)} left of {dollars(money.cap_usd)}"
    yield "Strategies", f"{len(status.strategies)}" + (f", {paused} paused" if paused else "")
    yield "Markets", _counts(status.markets.by_status) or "none"
    for venue in status.venues:
        yield venue.name.capitalize(), venue.summary
    sizes = (disk.ledger_bytes, ""), (disk.bytes_per_day, " more a day"), (disk.free_bytes, " free")
    yield "Ledger", ", ".join(size(n) + what for n, what in sizes if n is not None)
    yield "Seal", status.seal_head or "nothing sealed yet"


def _state(verdict: "Assessment") -> str:
    status = verdict.status
    if status.kind == "replay":
        return f"a replay, at {status.time:%Y-%m-%dT%H:%MZ}"
    workers = ", ".join(status.live_workers)
    state = "needs attention" if verdict.state == "attention" else verdict.state
    return f"{state}, " + (f"running on {workers}" if workers else "no worker is running")


def _model_row(model: "ModelStatus") -> Sequence[object]:
    until = f" until {model.out_until:%m-%d %H:%M}" if model.out_until else ""
    today = dollars(model.spent_usd)
    today += "" if model.cap_usd is None else f" of {dollars(model.cap_usd)}"
    counts = model.calls, model.errors, model.invalid
    return (
        model.name,
        model.state + until,
        *counts,
        dollars(model.usd_per_call),
        today,
    )


def _strategy_rows(status: "Status", funnels: Sequence["Funnel"]) -> Iterable[Sequence[object]]:
    for row, funnel in zip(status.strategies, funnels, strict=True):
        stages = (getattr(funnel, stage) for stage in STAGES)
        name = f"{row.id} (paused)" if row.paused else row.id
        yield name, _ago(row.last_wakeup_at, status.time), f"{row.cash:,.0f}", *stages


def _drop_rows(funnels: Sequence["Funnel"]) -> Iterable[Sequence[object]]:
    for funnel in funnels:
        for drop in funnel.drops:
            yield funnel.strategy, drop.stage, drop.reason, drop.markets


def _skipped_rows(sources: Sequence["HealthReport"]) -> Iterable[Sequence[object]]:
    for source in sources:
        for reason, number in source.detail.get("skipped", {}).items():
            yield source.name, reason, number


def _health_table(kind: str, reports: Sequence["HealthReport"]) -> None:
    """Prints a table of jobs or sources: the failing ones first, then the longest silent."""
    ordered = sorted(reports, key=lambda p: (not p.failing, -(p.age_seconds or 0)))
    rows = [(p.name, _age(p.age_seconds), "failed" if p.failing else "ok") for p in ordered]
    _table((kind, "Last success", "Last try"), rows[:HEALTH_ROWS_SHOWN], 3)
    if len(rows) > HEALTH_ROWS_SHOWN:
        show(f"And {len(rows) - HEALTH_ROWS_SHOWN} more, which --json lists.")


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]], left: int) -> None:
    if rows := list(rows):
        show()
        show_table(headings, rows, left)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in sorted(counts.items()))


def _ago(time: datetime | None, as_of: datetime) -> str:
    return _age((as_of - time).total_seconds() if time else None)


def _age(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    return f"{duration(timedelta(seconds=max(seconds, 0)))} ago"


@app.command()
def logs(
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    strategy: Annotated[str | None, typer.Option(help="Only this strategy's events.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model's events.")] = None,
    warnings: Annotated[bool, typer.Option("--warnings", help="Only warnings and errors.")] = False,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=10**9, help="How many past events.")
    ] = 50,
    as_json: Annotated[
        bool, typer.Option("--json", help="One JSON object a line, with tracebacks.")
    ] = False,
) -> None:
    """Show what `modelrank run` has logged."""
    from modelrank.config.logfile import LogFile
    from modelrank.config.logs import SERIOUS, for_people

    def wanted(event: "Event") -> bool:
        level = event.get("level")
        return (
            strategy in (None, event.get("strategy"))
            and model in (None, event.get("model"))
            and (level in SERIOUS if warnings else as_json or level != "debug")
        )

    file = LogFile.of(find_home())
    with suppress(KeyboardInterrupt):
        events = file.events(follow=follow)
        past = takewhile(lambda event: event is not None, events)
        latest = deque((event for event in past if event and wanted(event)), maxlen=lines)
        if not latest and lines:
            tell(f"No such events in {file.path}{' yet' if follow else ''}.")
        for event in chain(latest, (event for event in events if event and wanted(event))):
            show(json.dumps(event) if as_json else for_people(event))
