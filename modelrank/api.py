"""The Python API for notebooks. Import these names from `modelrank`, not from here."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

from modelrank.config.clock import SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Home, Settings
from modelrank.feeds.exporting import find
from modelrank.leaderboard import exports
from modelrank.leaderboard.board import build_board, scope_of
from modelrank.ledger import database

__all__ = ["Ledger", "ModelRankError", "ask", "open_ledger", "replay"]
Folder = str | PathLike[str]


class Ledger:
    """A ledger (ModelRank's database) that `open_ledger` or `replay` has opened for reading.

    Each method reads the ledger as it is at the time of the call. Call `close` when you are done,
    or use the ledger in a `with` block.
    """

    def __init__(self, ledger: database.Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings

    def board(self, *, window: int | None = None, all_time: bool = False) -> dict[str, Any]:
        """Returns the leaderboard, in the form that `modelrank board --json` prints.

        `window` is the number of a period under one set of rules, by default the current one.
        `all_time` keeps retired models and disabled strategies, and covers every window unless one
        is named.
        """
        now = SystemClock().now()
        with self._ledger.read() as session:
            scope = scope_of(session, self._settings, now, window=window, all_time=all_time)
        return build_board(scope).as_json()

    def tables(self) -> list[str]:
        """Returns the names of the tables that the method `table` can read."""
        return list(exports.EXPORTS)

    def table(self, name: str) -> list[dict[str, Any]]:
        """Returns the rows of `modelrank export NAME` as Python values, with times in UTC."""
        export = find(name, exports.EXPORTS)
        with self._ledger.read_to_show() as session:
            source = exports.source_of(session, SystemClock().now(), self._settings.pool)
            rows = export.rows(replace(source, whole=True))
            return [{column: row.get(column) for column in export.columns} for row in rows]

    def close(self) -> None:
        self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<modelrank.Ledger {self._ledger.place}>"


def open_ledger(home: Folder | None = None) -> Ledger:
    """Opens the existing ledger of a home, the folder that holds the settings and the data.

    `home` means the same as --home, and defaults to MODELRANK_HOME or ~/.modelrank.
    """
    found = _home(home)
    settings = found.settings()
    return Ledger(database.Ledger(found.ledger_url, create=False), settings)


def replay(
    path: Folder,
    *,
    into: Folder,
    home: Folder | None = None,
    seed: int | None = None,
    spend: bool = False,
    start: datetime | None = None,
) -> Ledger:
    """Runs the strategies on recorded markets, and returns the ledger of the results.

    `path` is a tape (a CSV of recorded markets) or a ForecastBench folder. The ledger is kept in
    the folder `into`, and calling this again resumes an unfinished replay. `home` supplies the
    settings and the strategies. A replay that calls models needs `spend=True`; without it, an error
    states the likely cost.

    By default the replay starts on the first day of which no competing model can know anything from
    its training. `start` overrides that, and is taken as UTC if it has no time zone.
    """
    from modelrank.fleet.replay.inputs import read_inputs
    from modelrank.fleet.replay.lock import only_replay_in
    from modelrank.fleet.replay.run import Replay
    from modelrank.fleet.replay.start import from_its_start

    tape, settings, mandates = read_inputs(_home(home), Path(path).expanduser(), seed)
    start = start and start.replace(tzinfo=start.tzinfo or UTC)
    target = Home(Path(into).expanduser())
    with database.Ledger(target.ledger_url) as ledger:
        session = Replay(from_its_start(tape, settings, ledger, start), settings, mandates, ledger)
        if not tape.calls and not spend and (likely := session.estimate()).calls:
            cost = "an unknown sum" if likely.unpriced else f"about ${likely.usd:.3g}"
            raise ModelRankError(
                f"This replay makes about {likely.all_calls:,} model calls, for {cost}. "
                "Pass spend=True to go ahead."
            )
        with only_replay_in(target.path), closing(session.run()) as steps:
            for _ in steps:
                pass
    return Ledger(database.Ledger(target.ledger_url), settings)


def ask(
    question: str,
    *,
    closes: str | datetime | None = None,
    criteria: str = "",
    options: Sequence[str] = (),
    unit: str | None = None,
    expect: tuple[float, float] | None = None,
    date: bool = False,
    entrants: Sequence[str] = (),
    strategy: str | None = None,
    files: Sequence[Folder] = (),
    home: Folder | None = None,
    spend: bool = False,
) -> dict[str, Any]:
    """Asks the models and bots your own question, and returns what `ask --json` prints.

    Without `spend=True`, nobody is asked, and an error states the likely cost.
    """
    from modelrank.operations.asking import prepare, question_of
    from modelrank.router.router import Router

    if any(isinstance(given, str | PathLike) for given in (options, entrants, files)):
        raise ModelRankError("options, entrants and files each take a list, even of one.")
    asked = question_of(
        question, None if closes is None else str(closes), criteria, options, unit, date, expect
    )
    found = _home(home)
    settings = found.settings()
    with database.Ledger(found.ledger_url) as ledger:
        paths = [Path(file) for file in files]
        inquiry = prepare(found, Router(settings, ledger), asked, entrants, strategy, paths)
        if not spend:
            raise ModelRankError(f"{inquiry.likely_cost()} Pass spend=True to go ahead.")
        return inquiry.run()


def _home(folder: Folder | None) -> Home:
    return Home.find(None if folder is None else Path(folder))
