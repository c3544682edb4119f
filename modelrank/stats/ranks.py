"""Decides which entrants are clearly ahead of which, and which ranks each could still hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Generic, TypeVar

from modelrank.stats.margins import ALPHA, MIN_GROUPS, Lead

T = TypeVar("T")


@dataclass(frozen=True)
class Ranking(Generic[T]):
    """The result of comparing every entrant with every other.

    `leads` has each pair that can be compared, in both orders. `above` has the pair (a, b) if a is
    clearly above b, by a test that allows for the number of pairs. `ahead` has the pairs that pass
    the easier test for a single comparison. The `leader` is the entrant that passes this easier
    test against every rival, and it also counts as above them all.
    """

    entrants: Sequence[T]
    leads: dict[tuple[T, T], Lead]
    above: set[tuple[T, T]]
    leader: T | None
    ahead: set[tuple[T, T]]

    def rank_range(self, entrant: T) -> tuple[int, int]:
        """Returns the best and the worst rank that the entrant could hold, counted from 1."""
        over = sum((other, entrant) in self.above for other in self.entrants)
        under = sum((entrant, other) in self.above for other in self.entrants)
        return 1 + over, len(self.entrants) - under

    def are_apart(self, a: T, b: T) -> bool:
        return (a, b) in self.above or (b, a) in self.above

    def rivals(self, entrant: T) -> list[T]:
        return [other for other in self.entrants if other != entrant]

    def tied_with(self, entrant: T) -> list[T]:
        return [other for other in self.rivals(entrant) if not self.are_apart(entrant, other)]


def established(groups: Mapping[T, int], min_groups: int) -> list[T]:
    """Returns the entrants with enough results to be ranked.

    `groups` gives the number of groups of related markets on which each is scored. It must reach
    `min_groups`, so that a newcomer unseats nobody. Until two have that many, no verdict is
    possible, and all are returned.
    """
    found = [entrant for entrant, count in groups.items() if count >= min_groups]
    return found if len(found) > 1 else list(groups)


def rank(
    entrants: Sequence[T],
    compare: Callable[[T, T], Lead | None],
    min_groups: int = MIN_GROUPS,
    may_be_above: Callable[[T, T], bool] = lambda a, b: True,
) -> Ranking[T]:
    """Compares every pair of entrants, and returns who is clearly above whom.

    `compare` gives the first entrant's lead over the second, or None if they cannot be compared.
    `may_be_above(a, b)` can forbid ranking a above b, however clear its lead is.
    """
    leads = {}
    for a, b in combinations(entrants, 2):
        if found := compare(a, b):
            leads[a, b] = found
            leads[b, a] = found.reversed()

    def clear(alpha: float) -> set[tuple[T, T]]:
        ahead = (pair for pair, lead in leads.items() if lead.sign(alpha, min_groups) > 0)
        return {pair for pair in ahead if may_be_above(*pair)}

    # Any one of many pairs could give a false rank, so ALPHA, the allowed chance of an error, is
    # divided among the pairs.
    above = clear(ALPHA / max(comb(len(entrants), 2), 1))
    # A false leader would have to beat the truly best entrant. That is a single comparison however
    # many entrants there are, so this test uses the whole of ALPHA.
    ahead = clear(ALPHA)
    for entrant in entrants:
        over_all = {(entrant, other) for other in entrants if other != entrant}
        if over_all and over_all <= ahead:
            return Ranking(entrants, leads, above | over_all, entrant, ahead)
    return Ranking(entrants, leads, above, None, ahead)
