"""ModelRank finds out which language model forecasts the real future best for the money.

A *strategy* is a lasting agent that bets play money on prediction markets. At each *wakeup*, which
is one turn of a strategy, a seeded random draw picks the *entrant* that forecasts for it: a model,
a recipe made of models, or a bot. The *fleet* is all the strategies at work. Every call, cost,
forecast and bet is stored in the *ledger*, a database from which the leaderboard is computed.

This module exports the Python API, which `api` defines. `cli` is the command line, and `web` is the
site. docs/architecture.md gives every other package's job, and docs/glossary.md the terms. To
follow one wakeup through the code, start with `agents.graph`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modelrank.api import Ledger, ModelRankError, ask, open_ledger, replay

__all__ = ["Ledger", "ModelRankError", "ask", "open_ledger", "replay"]


def __getattr__(name: str) -> object:
    """Imports the Python API on first use of its names, so that commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from modelrank import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
