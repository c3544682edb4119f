"""The pick in `benchmarks.ninety_days`: in its first week, and when a better model comes out.

The newcomer is 0.008 ahead of the best model, at the price of the second. It catches up on a copy
of the ledger: first under the default cap of one day, and then with no cap in the way.
"""

import shutil
from contextlib import suppress

from sqlmodel import func, select

from benchmarks.season import MODELS, NEWCOMER
from modelrank.config.errors import TryLater
from modelrank.fleet.catch_up.run import CatchUp
from modelrank.leaderboard.board import build_board, scope_of
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.panels import PanelBrief
from tests.support.home import UserHome

CAPS = (5.0, 1000.0)


def entry(name, usd):
    prices = {"input_usd_per_million": usd, "output_usd_per_million": 5 * usd}
    return {"name": name, "model": f"openai/{name}", **prices}


def read_board(ledger, settings, now, when):
    with ledger.read() as session:
        board = build_board(scope_of(session, settings, now))
        usd = session.exec(select(func.sum(Call.cost_usd))).one()
    pick = board.pick
    said = f"{pick.model}, {pick.chance:.0%} against {pick.runner_up}" if pick else "none"
    leaders = f"{board.forecasters.leader} in skill and {board.leader} in value"
    print(f"{when}, ${usd:.2f} spent in all. Pick: {said}. Leaders: {leaders}", flush=True)
    return board


def add_newcomer(user, ledger, now):
    """Whether it is the pick once it has caught up, and is never named as a leader."""
    with ledger.read() as session:
        print(f"{session.exec(select(func.count()).select_from(PanelBrief)).one():,} stored briefs")
    ledger.engine.dispose()
    copy = UserHome(user.path / NEWCOMER)
    shutil.copy(user.home.ledger_file, copy.home.ledger_file)
    models = [entry(name, usd) for name, (usd, _) in MODELS.items()]
    models.append(entry(NEWCOMER, MODELS["second"][0]) | {"cutoff": "2025-10"})
    boards = []
    with Ledger(copy.home.ledger_url) as copied:
        for cap in CAPS:
            settings = copy.configure(*models, budget={"usd_per_day": cap}).home.settings()
            work, briefs = CatchUp(settings, copied, NEWCOMER), 0
            with suppress(TryLater):
                for _ in work.run():
                    briefs += 1
            done = f"Caught up on {briefs:,} briefs for ${work.spent_usd():.2f}"
            boards.append(read_board(copied, settings, now, done))
    leaders = [name for board in boards for name in (board.leader, board.forecasters.leader)]
    return boards[-1].pick.model == NEWCOMER and NEWCOMER not in leaders
