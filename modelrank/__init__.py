"""Find out which language model forecasts the real future best for the money."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modelrank.api import Ledger, ModelRankError, ask, open_ledger, replay

__all__ = ["Ledger", "ModelRankError", "ask", "open_ledger", "replay"]


def __getattr__(name: str) -> object:
    """The API is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from modelrank import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
