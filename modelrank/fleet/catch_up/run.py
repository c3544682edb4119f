"""Asks an entrant the past questions that it missed, resuming any run that was stopped."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from sqlmodel import Session, select

from modelrank.agents import drafters, panels
from modelrank.agents.answer_rows import market_rows
from modelrank.agents.asking_again import Retake, ask_again, why_it_sees_the_present
from modelrank.agents.stored_panels import StoredPanel
from modelrank.config.clock import SystemClock, VirtualClock
from modelrank.config.errors import ModelRankError, TryLater
from modelrank.config.settings import Settings
from modelrank.entrants.entrant import Attempt
from modelrank.fleet.catch_up.missed import likely_usd, missed_by
from modelrank.leaderboard import hindsight
from modelrank.ledger import clean_dates, meta, pool, windows
from modelrank.ledger.database import Ledger, append, patiently
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer
from modelrank.router import die, spend
from modelrank.router.budget import OverBudget
from modelrank.router.purposes import CATCH_UP
from modelrank.router.request import Answer
from modelrank.router.router import Router

# A catch-up stops once this many prompts in a row have given no answer to score, since more would
# only waste time or money.
MOST_IN_VAIN = 20
_SEARCHED = "its reply shows that it searched the web"


@dataclass(frozen=True)
class BriefResult:
    """The result of asking an entrant about one stored set of past markets.

    `status` is answered, unreadable, dropped (the model searched the web), failed or unasked. Only
    the first two are scored.
    """

    status: str
    error: str | None = None


class CatchUp:
    """Has one entrant answer past questions that it missed. Nothing is written until `run`.

    The constructor raises an error if the entrant could know or look up the outcomes.
    """

    def __init__(
        self, settings: Settings, ledger: Ledger, name: str, *, vouched: bool = False
    ) -> None:
        self.entrant = settings.competitor_named(name)
        self._refuse_unless_blind(settings, vouched=vouched)
        with ledger.read() as session:
            replay_time = meta.replay_time(session)
            clock = VirtualClock(replay_time) if replay_time else SystemClock()
            self.router = Router(settings, ledger, clock)
            self.missed = missed_by(session, self.entrant, clock.now())
            self.likely_usd = likely_usd(session, settings, self.entrant, self.missed.qualifying)
        if self.missed.clean_date is None:
            raise ModelRankError(
                f"{name} has no clean date, so it may remember any outcome. In modelrank.toml, "
                f"give {', '.join(clean_dates.undated(self.entrant))} {clean_dates.MEND}."
            )
        self.clean_date = self.missed.clean_date
        self._begun: set[str] = set()

    def _refuse_unless_blind(self, settings: Settings, *, vouched: bool) -> None:
        name = self.entrant.name
        if name not in [entrant.name for entrant in settings.pool]:
            raise ModelRankError(f"{name} has compete = false, so it is on no board.")
        if reason := why_it_sees_the_present(self.entrant):
            raise ModelRankError(f"{name} cannot catch up, since it could see outcomes: {reason}.")
        if name in settings.bot_names and not vouched:
            raise ModelRankError(
                f"{name} is a bot or a service, so it could look up outcomes. Add --vouch if it "
                "uses nothing later than the time of each brief."
            )

    def run(self) -> Generator[BriefResult, None, None]:
        """Asks each missed set of markets, and yields its result. Running again resumes the work.

        Raises `TryLater` if the budget runs out or the entrant keeps failing.
        """
        with self.router.ledger.write() as session:
            record = pool.register(session, self.entrant)
            record.in_pool = True
            hindsight.store_dates(session, self.router.settings, {record.id: self.clean_date})
        with self.router.ledger.read() as session:
            markets = {x.wakeup: x.markets for x in self._in_order(session, record.id)}
        attempts = (self._attempt(wakeup, record.id) for wakeup in markets)
        width = self.router.settings.replay.concurrency
        in_vain = 0
        try:
            with closing(ask_again(self.entrant.name, attempts, width)) as retakes:
                for retake in retakes:
                    own = markets[retake.attempt.wakeup or ""]
                    result = patiently(partial(self._store, retake, own, record.id))
                    yield result
                    in_vain = in_vain + 1 if result.status in ("failed", "dropped") else 0
                    if in_vain == MOST_IN_VAIN:
                        raise TryLater(f"{in_vain} briefs in a row gave nothing: {result.error}")
        except OverBudget as refusal:
            raise TryLater(f"It must wait: {refusal}") from None

    def spent_usd(self) -> float | None:
        """Returns the dollars spent on the answers that this run asked for, or None if unknown."""
        with self.router.ledger.read() as session:
            bills = spend.by_attempt(session, self._begun, Call.purpose == CATCH_UP, unbilled=0.0)
        return spend.known(sum(bills.values()))

    def _attempt(self, wakeup: str, model_id: int) -> Attempt:
        key = _key(wakeup, model_id)
        self._begun.add(key)
        # The attempt names no strategy, so that it does not use up a strategy's own daily cap.
        return Attempt(self.router.answering_for(model_id), key, CATCH_UP, wakeup)

    def _in_order(self, session: Session, model_id: int) -> list[StoredPanel]:
        """Returns the missed sets of markets, first those that add the most to the leaderboard.

        The order does not depend on how any market came out, so a partial run is a fair sample.
        Sets that failed in an earlier run come last, since they could otherwise block all the
        others.
        """
        errors = select(Call.key).where(Call.purpose == CATCH_UP, Call.status == "error")
        failed = set(session.exec(errors))
        window = windows.span_at(session, self.router.clock.now()).of_panels

        def place(panel: StoredPanel) -> tuple[object, ...]:
            is_before_window = window.start is not None and panel.time < window.start
            drawn = die.roll(self.router.settings.die.seed, f"{CATCH_UP}/{panel.wakeup}")
            has_failed = _key(panel.wakeup, model_id) in failed
            return has_failed, not panel.is_scored, is_before_window, -panel.answers, drawn

        return sorted(self.missed.qualifying, key=place)

    def _store(self, retake: Retake, markets: list[str], model_id: int) -> BriefResult:
        """Stores the entrant's answer about these past markets, and returns its result.

        As when the markets were first asked, an unreadable reply is stored to be scored, but a
        failed call is not.
        """
        attempt, brief, answer = retake.attempt, retake.brief, retake.answer
        with self.router.ledger.write() as session:
            if brief is None or not panels.scored_reply_time(session, attempt, answer):
                status = "unasked" if answer.status == "unasked" else "failed"
                return BriefResult(status, answer.error)
            if retake.searched:
                blank = market_rows(brief, markets, model_id, attempt, Answer("invalid"))
                append(session, CaughtUpAnswer, [row | {"status": SEARCHED} for row in blank])
                return BriefResult("dropped", _SEARCHED)
            append(session, CaughtUpAnswer, market_rows(brief, markets, model_id, attempt, answer))
            drafters.exclude_own(session, model_id, attempt, markets, self.router.clock.now())
        is_read = answer.status in ("ok", "hold")
        return BriefResult("answered" if is_read else "unreadable", answer.error)


def _key(wakeup: str, model_id: int) -> str:
    return f"{CATCH_UP}/{wakeup}/{model_id}"
