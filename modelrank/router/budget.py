"""The one check of the daily caps and the pause. The router makes it before every call.

A *cap* limits the dollars of one UTC day within a *scope*: all spending, one model's, one
strategy's, or a share kept for one use, such as paid searches. The *pace* opens a cap gradually
over the day. A model's *peak* is what its most expensive recent call was charged.

    refusal = Allowance(session, settings, now).refusal(Spender(strategy="weather"), usd=0.02)
"""

from collections import defaultdict
from dataclasses import InitVar, dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Literal

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.config.clock import DAY, midnight
from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.errors import TryLater
from modelrank.config.settings import Settings
from modelrank.ledger import meta
from modelrank.ledger.tables import DailySpend, Model, Reservation, Strategy
from modelrank.router.purposes import PANELS, RIGHTS

ALL = "all"
SEARCH = "search"
# A price list can be wrong, and a user's HTTP service has no price at all. So the first call to a
# model or service is assumed to cost this much.
FIRST_CALL_USD = 0.25
ROUNDING_USD = 1e-9
# These statements are built once, since every call runs them and building one is slow.
_USED = select(DailySpend.scope, DailySpend.usd).where(DailySpend.day == bindparam("day"))
_PAUSED_STRATEGIES = select(Strategy.id).where(col(Strategy.paused))

RefusalCode = Literal["cap", "pace", "paused", "interrupted"]


@dataclass(eq=False, repr=False)
class OverBudget(TryLater):
    """The call must wait, for the reason that `code` names.

    The code "cap" means that a daily limit has no room, and "pace" that it is being spent too early
    in the day. For these two, `scope` says which limit, and `until` when it has room. `in_flight`
    says that room may come sooner, as running calls end and release the money set aside for them.
    """

    message: InitVar[str]
    code: RefusalCode = "cap"
    scope: str = ALL
    until: datetime | None = None
    in_flight: bool = False

    def __post_init__(self, message: str) -> None:
        super().__init__(message)

    @property
    def is_of_one_model(self) -> bool:
        """Returns whether only one model's own cap is full, so that others can still be asked."""
        return self.scope.startswith("model:")


@dataclass(frozen=True)
class Spender:
    """Describes who wants to spend, which decides the caps and the pauses that apply.

    `payee` is the model or service that would be paid, and `row` is its row in the ledger.
    `recipe_id` is set if the call is made for an entrant that is built of models, such as an
    ensemble, and is that entrant's id.
    """

    purpose: str = "fleet"
    strategy: str | None = None
    payee: Competitor | None = None
    row: Model | None = None
    share: str | None = None
    recipe_id: int | None = None

    @property
    def is_service(self) -> bool:
        return isinstance(self.payee, Recipe) and self.payee.rules.url is not None

    @property
    def peaks(self) -> list[float]:
        """Returns the highest recent charges of the model or service that would be paid.

        There are up to two: one that most kinds of call share, and one for this call's purpose
        alone, if that purpose keeps its own.
        """
        found = [self.row.peak_usd, self.row.own_peaks.get(self.purpose)] if self.row else []
        return [usd for usd in found if usd is not None]

    @property
    def is_first(self) -> bool:
        """Returns whether the model or service is not local, and has no known charge to go by.

        A purpose whose calls differ much in cost, such as research, goes by its own charges alone.
        """
        if self.row is None or self.row.local:
            return False
        if RIGHTS[self.purpose].shares_peak:
            return self.row.peak_usd is None
        return self.purpose not in self.row.own_peaks


@dataclass(frozen=True)
class Cap:
    """A daily limit of `usd` dollars on a scope, which comes from the setting named `setting`.

    The share `head_start` of it is open at midnight, and the rest opens evenly over the day.
    """

    scope: str
    usd: float
    setting: str
    head_start: float = 1.0

    def room_at(self, used: float, usd: float, now: datetime) -> datetime:
        """Returns the time from which a call of `usd` fits, or else the end of the day.

        Whether enough of the cap has opened depends on `used` alone. If it depended on `usd` too,
        cheap calls would take each bit of room as it opened, and starve expensive ones.
        """
        if used + usd > self.usd + ROUNDING_USD:
            return midnight(now) + DAY
        ahead = min(used, self.usd) - self.usd * self.head_start
        if ahead <= 0 or usd == 0:
            return midnight(now)
        return midnight(now) + DAY * (ahead / (self.usd * (1 - self.head_start)))


def spent(session: Session, day: date, scope: str = ALL) -> float:
    """Returns the dollars of a day and scope that are spent or set aside."""
    row = session.get(DailySpend, (day, scope))
    return row.usd if row else 0.0


def scopes_of(model_id: int | None, strategy: str | None, share: str | None) -> list[str]:
    """Returns the scopes whose daily totals a call is added to."""
    scopes = [ALL, share, model_id and f"model:{model_id}", strategy and f"strategy:{strategy}"]
    return [scope for scope in scopes if scope]


class Allowance:
    """Decides what may still be spent today.

    `head_start` is the share of the overall cap, and of a model's own, that is open at midnight.
    The rest opens evenly over the day.
    """

    def __init__(
        self, session: Session, settings: Settings, now: datetime, head_start: float = 1.0
    ) -> None:
        self._session = session
        self._settings = settings
        self._now = now
        self._head_start = head_start
        self.used = defaultdict(float, session.exec(_USED, params={"day": now.date()}).all())
        """The dollars that are spent or set aside today, by scope."""

    def refusal(self, spender: Spender, usd: float | None) -> OverBudget | None:
        """Returns why a call that may cost `usd` must wait, or None if it may go.

        Of several reasons, the one that lasts longest is given. Work that costs nothing has a
        `usd` of None, and only a pause stops it.
        """
        if paused := self._paused(spender):
            return OverBudget(f"{paused} is paused, so nothing is spent until resumed.", "paused")
        if usd is None:
            return None
        usd = self.needed(spender, usd)
        found = filter(None, (self._over(cap, usd) for cap in self._caps(spender)))
        longest = max(found, key=lambda over: (not over.in_flight, over.until), default=None)
        return longest or self._first_in_flight(spender)

    def needed(self, spender: Spender, usd: float) -> float:
        """Returns the room that a call needs: `usd`, or more if calls like it have cost more."""
        if spender.is_service and not spender.peaks:
            whole_cap = min(cap.usd for cap in self._caps(spender))
            for_other_purposes = spender.row.own_peaks.values() if spender.row else ()
            likely = max([FIRST_CALL_USD, *for_other_purposes])
            return min(likely, whole_cap) or likely
        return max([usd, *spender.peaks])

    def take(self, spender: Spender, usd: float) -> float:
        """Counts an allowed call as made, in this object alone, and returns what it sets aside."""
        caps = self._caps(spender)
        usd = self.needed(spender, usd)
        if spender.is_first:
            room = min(cap.usd - self.used[cap.scope] for cap in caps)
            usd = max(usd, min(FIRST_CALL_USD, room))
        for cap in caps:
            self.used[cap.scope] += usd
        return usd

    def _paused(self, spender: Spender) -> str | None:
        """Returns the name of whatever is paused and so stops this spender, or None."""
        if meta.is_paused(self._session):
            return "The fleet"
        if spender.strategy and spender.strategy in self._paused_strategies:
            return f"The strategy {spender.strategy}"
        recipe = self._session.get(Model, spender.recipe_id) if spender.recipe_id else None
        return recipe.name if recipe and recipe.paused else None

    def _caps(self, spender: Spender) -> list[Cap]:
        """Returns the daily caps that apply to a call.

        A strategy's own cap is fully open from midnight, since no other strategy competes for it.
        """
        settings = self._settings
        whole = settings.budget.usd_per_day
        found = [Cap(ALL, whole, "budget.usd_per_day", self._head_start)]
        if spender.payee and spender.row:
            name = spender.payee.name
            own = next((x for x in settings.models if x.name == name), spender.payee).usd_per_day
            if own is not None:
                scope = f"model:{spender.row.id}"
                found.append(Cap(scope, own, f"{name}'s usd_per_day", self._head_start))
        each = settings.budget.usd_per_strategy_per_day
        if spender.strategy and each is not None:
            scope = f"strategy:{spender.strategy}"
            found.append(Cap(scope, each, "budget.usd_per_strategy_per_day"))
        if spender.share == SEARCH:
            usd = whole * settings.evidence.exa.budget_share
            found.append(Cap(SEARCH, usd, "evidence.exa.budget_share"))
        if spender.share == PANELS:
            found.append(Cap(PANELS, whole * settings.panels.budget_share, "panels.budget_share"))
        return found

    def _over(self, cap: Cap, usd: float) -> OverBudget | None:
        used = self.used[cap.scope]
        until = cap.room_at(used, usd, self._now)
        if until <= self._now:
            return None
        code: RefusalCode = "cap"
        state = f"${used:.4f} of today's ${cap.usd:g} is spent or set aside"
        if usd > cap.usd + ROUNDING_USD:
            message = f"The next call may cost ${usd:.4f}, more than a whole day's ${cap.usd:g}. "
            message += f"Raise {cap.setting}, or lower the model's max_output_tokens."
        elif used + usd > cap.usd + ROUNDING_USD:
            message = f"{state}, and the next call may cost ${usd:.4f}. "
            message += f"Raise {cap.setting}, or wait for the next UTC day."
        else:
            code = "pace"
            message = f"{state}, which is ahead of the day's pace. "
            message += f"Wait, or raise {cap.setting} or run.head_start."
        held = self._in_flight.get(cap.scope, 0.0)
        in_flight = held > 0 and cap.room_at(used - held, usd, self._now) <= self._now
        return OverBudget(message, code, cap.scope, until, in_flight)

    def _first_in_flight(self, spender: Spender) -> OverBudget | None:
        """Refuses a second call to a service while its first is in flight at an unknown cost."""
        row = spender.row
        if row and spender.is_service and spender.is_first and f"model:{row.id}" in self._in_flight:
            return OverBudget(f"{row.name} has yet to say what an answer costs.", in_flight=True)
        return None

    @cached_property
    def _paused_strategies(self) -> set[str]:
        return set(self._session.exec(_PAUSED_STRATEGIES))

    @cached_property
    def _in_flight(self) -> dict[str, float]:
        """Returns the dollars set aside today for calls whose replies are awaited, by scope."""
        held: dict[str, float] = defaultdict(float)
        live = Reservation.expires_at > self._now, Reservation.day == self._now.date()
        for row in self._session.exec(select(Reservation).where(*live)):
            for scope in scopes_of(row.model_id, row.strategy, row.share):
                held[scope] += row.usd
        return held
