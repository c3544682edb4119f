"""Splits entrants' answers into *slices*, by subject and by the time left until the close.

Among many slices one will look clear by chance, so a slice never names a best model.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelrank.leaderboard.answers import Answers
from modelrank.leaderboard.facts import DAY
from modelrank.leaderboard.forecasters import PanelFigures, figures_of
from modelrank.ledger.pool import Member

# A part of the results, such as one subject, gets a margin of error only from this many groups of
# related markets on. With fewer, the margin would be zero or wider than any score.
MARGIN_GROUPS = 10
HORIZON_DAYS = (2, 7, 30, 90)
HORIZONS = (
    "up to 2 days",
    "2 to 7 days",
    "7 to 30 days",
    "30 to 90 days",
    "over 90 days",
    "no close",
)


@dataclass(frozen=True)
class Slice:
    """Each model's figures on one subject, or one range of time to the close, in order of name."""

    name: str
    markets: int
    models: list[PanelFigures]


@dataclass(frozen=True)
class Slices:
    by_subject: list[Slice]
    by_horizon: list[Slice]


def by_subject(rows: Answers, subjects: Sequence[str]) -> Iterator[tuple[str, Answers]]:
    for index in sorted(np.unique(rows.subject).tolist(), key=subjects.__getitem__):
        yield subjects[index], rows.where(rows.subject == index)


def by_horizon(rows: Answers) -> Iterator[tuple[str, Answers]]:
    """Yields the rows in bands of the time that was left until the close, shortest first."""
    band = np.searchsorted(np.array(HORIZON_DAYS) * DAY, rows.closes_at - rows.time)
    band = np.where(rows.has_close, band, len(HORIZONS) - 1)
    for index in np.unique(band).tolist():
        yield HORIZONS[index], rows.where(band == index)


def slices_of(counted: Answers, subjects: Sequence[str], members: Mapping[int, Member]) -> Slices:
    def described(name: str, rows: Answers) -> Slice:
        models = [
            figures_of(members[model_id].label, model_id, own, members[model_id].states_own_cost)
            for model_id, own in rows.by_model().items()
        ]
        models = [m if m.groups >= MARGIN_GROUPS else replace(m, margin=None) for m in models]
        return Slice(name, len(np.unique(rows.market)), sorted(models, key=lambda m: m.model))

    return Slices(
        [described(*part) for part in by_subject(counted, subjects)],
        [described(*part) for part in by_horizon(counted)],
    )
