"""Defines `Fleet`, which holds what all the running strategies share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from modelrank.agents.calibration import Calibrator
from modelrank.agents.panel_rates import Chances
from modelrank.config.clock import Clock
from modelrank.config.settings import Settings
from modelrank.feeds.records import Evidence
from modelrank.ledger.database import Ledger
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate
from modelrank.strategies.matching import Matcher


@dataclass(frozen=True)
class Fleet:
    """What running strategies share: the router, their parsed files (`mandates`) and some caches.

    A fleet never changes. To reload the settings or the mandates, make a new one.
    """

    router: Router
    mandates: Mapping[str, Mandate]
    # In a replay, this holds the evidence from the CSV of recorded markets, by market and time.
    taped_evidence: Mapping[tuple[str, datetime], Evidence] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.router.settings

    @property
    def ledger(self) -> Ledger:
        return self.router.ledger

    @property
    def clock(self) -> Clock:
        return self.router.clock

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.mandates.values(), self.settings.strategies.per_market)

    @cached_property
    def calibrator(self) -> Calibrator:
        return Calibrator(self.settings.calibration)

    @cached_property
    def panel_chances(self) -> Chances:
        return Chances(self.router, self.mandates)
