"""What an operator changes by hand: pauses, and the periods that the leaderboard scores."""

from datetime import datetime, timedelta

from sqlmodel import Session, col, func, select

from modelrank.agents.rules import rules_of
from modelrank.config.clock import iso, midnight
from modelrank.config.errors import ModelRankError, did_you_mean
from modelrank.config.settings import Home, Settings
from modelrank.ledger import meta, pool, windows
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Model, Strategy, Wakeup, Window
from modelrank.market.exchange import lock_strategy
from modelrank.router import availability, reservations
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.roster import sync_strategies


def pause_everything(session: Session, paused: bool) -> None:
    """Pauses or resumes the whole fleet. This reads no settings, so it works while they are broken.
    Resuming also ends the suspension of every model that was suspended after failures.
    """
    meta.put(session, "paused", "true" if paused else "false")
    if not paused:
        for model in session.exec(select(Model).order_by(col(Model.id))):
            availability.recall(session, model)


def note_resumed(session: Session, now: datetime) -> None:
    """Records when the fleet was resumed, so that the pause does not count as a stall."""
    meta.put(session, "resumed", now.isoformat())


def pause_strategy(session: Session, home: Home, name: str, paused: bool, now: datetime) -> None:
    names = session.exec(select(Strategy.id)).all()
    if name not in names:
        # A strategy may be paused before any fleet has read its file and stored it.
        rules = home.settings().strategies
        mandates = load_mandates(home.strategies, rules).mandates
        if name not in mandates:
            advice = did_you_mean(name.lower(), [*names, *mandates])
            raise ModelRankError(f'No strategy has the id "{name}". {advice}'.strip())
        sync_strategies(session, {name: mandates[name]}, rules.starting_cash, now, names)
    lock_strategy(session, name).paused = paused


def pause_model(session: Session, settings: Settings, name: str, paused: bool) -> None:
    entrant = settings.competitor_named(name)
    model = pool.register(session, entrant)
    model.paused = paused
    if not paused:
        availability.recall(session, model)
        reservations.forget_peaks_beyond_caps(model, entrant, settings)


def paused_singly(session: Session) -> list[str]:
    """Returns the strategies and models that are paused one by one, as options for `resume`."""
    strategies = select(Strategy.id).where(col(Strategy.paused), col(Strategy.enabled))
    models = select(Model.name).where(col(Model.paused), col(Model.in_pool))
    return [
        *(f"--strategy {name}" for name in sorted(session.exec(strategies))),
        *(f"--model {name}" for name in sorted(session.exec(models))),
    ]


def new_window(
    session: Session, settings: Settings, reason: str, start: datetime | None, now: datetime
) -> tuple[Window, list[datetime]]:
    """Adds a window, which is a period that the leaderboard scores on its own. It begins at the
    next UTC midnight unless `start` is given.

    It replaces any window set to begin at that time or later. Returns the new window, and the start
    times of those that it replaced.
    """
    if not reason.strip():
        raise ModelRankError("A window needs a reason, which readers of the board are shown.")
    lock(session, "roster")
    start = start or midnight(now) + timedelta(days=1)
    if meta.replay_time(session):
        _check_replay_reaches(session, start)
    known = windows.all_windows(session)
    begun = [window for window in known if window.start <= now]
    if begun and start <= begun[-1].start:
        raise ModelRankError(
            f"The window in force began at {iso(begun[-1].start)}. A new one must start later."
        )
    window = Window(start=start, reason=reason.strip(), rules=rules_of(settings))
    displaced = [other for other in known if other.start >= start]
    starts = [other.start for other in displaced]
    if displaced:
        window.id = displaced[0].id
    for other in displaced[1:]:
        session.delete(other)
    return session.merge(window), starts


def _check_replay_reaches(session: Session, start: datetime) -> None:
    last = session.exec(select(func.max(Wakeup.time))).one()
    if last is None or last < start:
        raise ModelRankError(
            f"This ledger holds a replay, with no wakeup from {iso(start)} on, so that window "
            "would be empty. To split the replay, give an earlier --start."
        )
