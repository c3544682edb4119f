"""Counting an author's tries, since the best of many looks better than it is.

A *try* is a pair of sides that has been compared on one source of briefs: a tape, or the ledger.
"""

import json

from modelrank.evidence.cache import digest
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger

SEVERAL = 3


def count_try(ledger: Ledger, source: str, names: tuple[str, str]) -> int:
    """Record this try, and return how many the source has seen of either side's strategy."""
    key = f"tries/{digest(source)}"
    with ledger.write() as session:
        tries = json.loads(meta.get(session, key) or "[]")
        if sorted(names) not in tries:
            tries.append(sorted(names))
            meta.put(session, key, json.dumps(tries))
    subjects = set(map(_subject, names))
    return sum(not subjects.isdisjoint(map(_subject, pair)) for pair in tries)


def caution(tries: int) -> str | None:
    if tries < SEVERAL:
        return None
    return (
        f"That makes {tries} tries on these briefs. The best of them will look better than it is, "
        "as part of its lead is luck. Confirm it on briefs that resolve later, or another --tape."
    )


def _subject(name: str) -> str:
    """Returns the strategy of a side like "oil@3fa2". All changes of settings share one subject."""
    strategy, at, _ = name.partition("@")
    return strategy if at else ""
