"""Chooses whose evidence cache is read: this ledger's or, in a replay, a live ledger's."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from sqlmodel import Session

from modelrank.config.errors import ModelRankError
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger
from modelrank.router.router import Router


def reading(router: Router) -> AbstractContextManager[Session]:
    """Opens a read session on the cache, which in a replay is `evidence.archive` if that is set."""
    archive = router.settings.evidence.archive
    if archive is not None:
        with router.ledger.read() as session:
            if meta.get(session, "kind") == "replay":
                return _opened(archive).read()
    return router.ledger.read()


@cache
def _opened(archive: str) -> Ledger:
    if "://" in archive:
        return Ledger(archive, create=False)
    path = Path(archive).expanduser().absolute()
    if not path.is_file():
        raise ModelRankError(f"evidence.archive must name a ledger's file, and {path} is not one.")
    return Ledger(f"sqlite:///{path}")
