"""Sets up a comparison of two mandates (strategy files), or of two sets of settings.

Two mandates are compared on the past prompts that the ledger has stored, if there are enough
(`on_history.py`). Any other comparison replays the same recorded markets twice, in ledgers that are
thrown away. Of the settings, only those for sizing bets and for calibration can be compared.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import col, select

from modelrank.authoring import matches, on_history
from modelrank.authoring.billing import Bill, TrialRouter
from modelrank.authoring.comparison import Comparison, Step, clean_first, cost_notice, power_notice
from modelrank.authoring.pairing import Pairing, pair_ledgers
from modelrank.authoring.workspace import Workspace, keep, scratch_ledger
from modelrank.config.clock import SystemClock
from modelrank.config.errors import InputError, ModelRankError
from modelrank.config.files import validate
from modelrank.config.models import ModelSettings
from modelrank.config.panels import Panels
from modelrank.config.settings import Settings
from modelrank.display.formats import count
from modelrank.feeds.exporting import csv_lines
from modelrank.feeds.records import Tape
from modelrank.feeds.tape import read_tape
from modelrank.fleet.replay.run import Replay
from modelrank.leaderboard import exports
from modelrank.ledger import clean_dates
from modelrank.ledger.tables import Forecast
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

SECTIONS = ("sizing", "calibration")
_NO_FORECASTS = (
    "holds no forecasts to reuse. Run `modelrank replay` or `modelrank run` first, "
    "or give a --tape with model and probability columns."
)
_SOURCES_UNTESTED = (
    "Warning: the two also differ in their sources. Both get the stored evidence, so only the "
    "change of wording is tested."
)


@dataclass
class ReplayComparison(Comparison):
    a: Replay
    b: Replay

    def run(self) -> Iterator[Step]:
        """Runs both replays in step, so that their calls overlap and neither gets far ahead."""
        with (
            closing(self.a.run()) as a,
            closing(self.b.run()) as b,
            ThreadPoolExecutor(2) as threads,
        ):
            # Without calls to wait for, threads would only get in each other's way.
            each = threads.map if self.bill else map
            while any(steps := list(each(lambda side: next(side, None), (a, b)))):
                for name, step in zip("ab", steps, strict=True):
                    if step and (result := step.result):
                        error = result.error or result.status
                        yield Step(name, error if result.status == "failed" else None)

    def result(self) -> Pairing:
        first, second = self.a.fleet, self.b.fleet
        return pair_ledgers(first.ledger, second.ledger, first.settings.leaderboard.min_groups)


def prepare(
    workspace: Workspace,
    a: str,
    b: str | None,
    tape: Path | None,
    model: str | None,
    *,
    all_markets: bool,
) -> AbstractContextManager[Comparison]:
    """Sets up the comparison of `a` with `b`. Each names a strategy, or changes to the settings.

    With no `b`, `a` is compared with the settings in force, or with another version of itself.
    """
    of_settings = "=" in a
    if b is not None and of_settings != ("=" in b):
        raise ModelRankError("Compare two mandates or two settings, not one of each.")
    if of_settings and (model or all_markets):
        raise ModelRankError(
            "A comparison of settings reuses stored forecasts. Leave out --model and --all-markets."
        )
    if of_settings:
        changes = ("", a) if b is None else (a, b)
        return _of_settings(workspace, *changes, tape)
    named = workspace.mandate(a)
    sides = (workspace.rival(named), named) if b is None else (named, workspace.mandate(b))
    is_reworded = _wording(sides[0]) != _wording(sides[1])
    sources_differ = _sources(sides[0]) != _sources(sides[1])
    if not (is_reworded or sources_differ):
        raise ModelRankError(
            f"{sides[0].label} and {sides[1].label} would send the same prompts, so there is "
            "nothing to compare. `modelrank strategy preview` shows the markets that each is given."
        )
    chosen = workspace.model(model)
    for mandate in sides:
        keep(workspace.home, mandate)
    remarks = []
    # A stored prompt keeps the news that it had, so sending it again can only test a change to the
    # strategy's title or text, and not to its sources.
    if tape is None and is_reworded and not any(side.algorithm for side in sides):
        cases = on_history.cases_for(workspace, sides, chosen, every=all_markets)
        groups = on_history.groups_in(cases)
        needed = workspace.settings.leaderboard.min_groups
        if groups >= needed:
            comparison = on_history.HistoryComparison(workspace, sides, chosen, cases)
            if sources_differ:
                comparison.notices.append(_SOURCES_UNTESTED)
            return nullcontext(comparison)
        remarks.append(f"The ledger's stored briefs give {groups} of the {needed} groups needed.")
    if tape is None:
        remarks.append("Using the bundled sample, which has no evidence.")
    shared = _shared_markets(workspace, sides, matches.recorded_markets(tape), all_markets)
    return _of_mandates(workspace, sides, shared, chosen, _source(tape, "sample"), remarks)


def _source(tape: Path | None, default: str) -> str:
    return str(tape.expanduser().resolve()) if tape else default


@contextmanager
def _of_settings(workspace: Workspace, a: str, b: str, tape: Path | None) -> Iterator[Comparison]:
    """Sets up two replays of stored forecasts, each under its own changes to the settings.

    `a` and `b` are each like "sizing.min_edge=0.1,calibration.enabled=false", or empty for no
    change.
    """
    sides = _changed(workspace.settings, a), _changed(workspace.settings, b)
    if sides[0] == sides[1]:
        raise ModelRankError("Both sides have the same settings, so there is nothing to compare.")
    recorded = matches.recorded_markets(tape) if tape else _own_history(workspace)
    if not recorded.calls:
        raise ModelRankError(f"{tape} {_NO_FORECASTS}")
    # Only the prices at which a forecast was made are kept. Most of a live ledger's prices were
    # never traded on.
    needed = {(x.id, call.time) for call in recorded.calls for x in call.listings}
    markets = {market for market, _ in needed}
    recorded = Tape(
        [x for x in recorded.listings if (x.id, x.time) in needed],
        {market: ending for market, ending in recorded.endings.items() if market in markets},
        recorded.calls,
    )
    with scratch_ledger() as first, scratch_ledger() as second:
        replays = Replay(recorded, sides[0], {}, first), Replay(recorded, sides[1], {}, second)
        stored = count(len(recorded.calls), "stored call")
        notice = f"Reusing {stored}: no model is called, and the cost is $0."
        names = a or "the settings in force", b
        yield ReplayComparison(names, _source(tape, "ledger"), [notice], None, *replays)


@contextmanager
def _of_mandates(
    workspace: Workspace,
    mandates: Sequence[Mandate],
    tape: Tape,
    model: ModelSettings,
    source: str,
    remarks: Sequence[str],
) -> Iterator[Comparison]:
    """Sets up two replays, in which one model forecasts every recorded market for each strategy."""
    settings = workspace.alone(model).model_copy(update={"panels": Panels(enabled=False)})
    with workspace.ledger.read() as session:
        day = clean_dates.clean_date(session, model)
    timed = [(x, x.time, [x.group or x.id]) for x in tape.listings]
    listings, about_memory = clean_first(timed, day, model, settings)
    tape = Tape(listings, {x.id: tape.endings[x.id] for x in listings})
    bill = Bill(Router(workspace.settings, workspace.ledger))
    with ExitStack() as stack:
        sides = []
        for mandate in mandates:
            # A generalist takes the markets that no other strategy claims, so alone it gets them
            # all. Both strategies get the same id, since their forecasts are later paired by that
            # id.
            alone = mandate.altered(id="trial", enabled=True, generalist=True)
            side = Replay(tape, settings, {alone.id: alone}, stack.enter_context(scratch_ledger()))
            own = side.fleet.router
            router = TrialRouter(own.settings, own.ledger, own.clock, bill=bill)
            side.fleet = replace(side.fleet, router=router)
            sides.append(side)
        likely = [side.estimate() for side in sides]
        usd = None if likely[0].unpriced else sum(x.usd for x in likely)
        cost = cost_notice(usd, sum(x.calls for x in likely), model, settings)
        groups = len({x.group or x.id for x in listings})
        notices = [*remarks, *power_notice(len(tape.endings), groups, settings), about_memory]
        notices.append(f"{cost} A prompt that was answered before costs nothing.")
        names = mandates[0].label, mandates[1].label
        yield ReplayComparison(names, source, notices, bill, *sides)


def _changed(settings: Settings, changes: str) -> Settings:
    values = {section: getattr(settings, section).model_dump() for section in SECTIONS}
    for change in changes.split(",") if changes else ():
        name, equals, value = (part.strip() for part in change.partition("="))
        section, _, key = name.lower().partition(".")
        if section not in SECTIONS or not key or not equals:
            raise ModelRankError(
                f'"{change}" must look like sizing.min_edge=0.1 or calibration.enabled=false. '
                "Only sizing and calibration can be compared on stored forecasts."
            )
        values[section][key] = value
    try:
        checked = validate(Settings, values, Path(), lambda _: 1)
    except InputError as error:
        raise ModelRankError("\n".join(problem.message for problem in error.problems)) from None
    return settings.model_copy(update={section: getattr(checked, section) for section in SECTIONS})


def _wording(mandate: Mandate) -> tuple[str, str]:
    return mandate.front.title, mandate.body


def _sources(mandate: Mandate) -> tuple[object, ...]:
    """Returns all else that shapes a strategy's forecasts: its algorithm and its evidence."""
    front = mandate.front
    return front.algorithm, front.feeds, front.series, front.search, front.files


def _shared_markets(
    workspace: Workspace, mandates: Sequence[Mandate], tape: Tape, every: bool
) -> Tape:
    """Returns the recorded markets that either strategy would be given or, with `every`, all.

    Markets that never resolve are left out: their forecasts would be paid for and never scored.
    """
    listings = [x for x in matches.tradeable(tape) if x.id in tape.endings]
    markets = {x.id for x in listings}
    if not every:
        markets = matches.reaching(workspace, mandates, listings)
    if not markets:
        raise ModelRankError(
            "No resolved market of the tape reaches either mandate. "
            "See `modelrank strategy preview`, or try --all-markets or another --tape."
        )
    endings = {market: tape.endings[market] for market in sorted(markets)}
    return Tape([x for x in listings if x.id in markets], endings)


def _own_history(workspace: Workspace) -> Tape:
    """Returns the forecasts that models have made in this ledger, as a tape that can be replayed.

    They go through a CSV file, so that this and `export tape` cannot disagree.
    """
    export = exports.EXPORTS["tape"]
    with workspace.ledger.read() as session, TemporaryDirectory(prefix="modelrank-") as folder:
        by_a_model = select(Forecast.id).where(col(Forecast.model_id).is_not(None))
        if session.exec(by_a_model.limit(1)).first() is None:
            raise ModelRankError(f"The ledger {_NO_FORECASTS}")
        rows = export.rows(exports.source_of(session, SystemClock().now(), workspace.settings.pool))
        path = Path(folder) / "history.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_lines(export.columns, (row for row in rows if row.get("model"))))
        return read_tape(path)
