"""Drafts each night's questions, and opens them as markets that only our own bets move."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from sqlmodel import select

from modelrank.config.clock import DAY, iso, midnight
from modelrank.display.formats import spelled
from modelrank.feeds.legs import Membership, rung_label
from modelrank.feeds.records import Listing
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.questions import Question
from modelrank.market.listings import open_native
from modelrank.questions.kind import Ask, Draft, Kind, Skip
from modelrank.questions.kinds import kind_modules, load_kind
from modelrank.questions.passes import RETRY, Pass, backing_off
from modelrank.questions.priors import MIN_PRICE
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate


def due_kinds(router: Router) -> list[str]:
    """Returns the names of the families of questions, such as "crypto", that are due new ones.

    One is due if it has not run since the nightly hour, or if it failed and may now be retried.
    """
    with router.ledger.read() as session:
        due = {name: meta.get(session, _next_key(name)) for name in kind_modules(router.settings)}
    now = router.clock.now()
    names = [name for name, at in due.items() if at is None or datetime.fromisoformat(at) <= now]
    return [name for name in names if not backing_off(router, f"questions/{name}")]


def generate(
    router: Router, mandates: Mapping[str, Mandate], names: Iterable[str]
) -> dict[str, Pass]:
    """Drafts and opens the questions of the named kinds, and returns each kind's counts.

    Running it again opens no market twice and pays for no call twice.
    """
    passes = {name: Pass(f"questions/{name}") for name in names}
    for name, tally in passes.items():
        with tally.attempt(), load_kind(name, router, mandates) as kind:
            kind.start()
            for subject in kind.subjects():
                with tally.attempt(subject):
                    _draft(kind, subject, tally)
                if tally.stopped:
                    break
            tally.skipped += kind.skipped
        tally.report(router.ledger, router.clock.now(), "opened")
        if not tally.disabled:
            _schedule(router, name, tally)
    return passes


def _draft(kind: Kind, subject: str, tally: Pass) -> None:
    try:
        for draft in kind.draft(subject):
            try:
                tally.done += _open(kind, draft)
            except Skip as reason:
                tally.skipped[f"{subject}: {reason}"] += 1
    except Skip as reason:
        tally.skipped[f"{subject}: {reason}"] += 1


def _open(kind: Kind, draft: Draft) -> int:
    """Opens the draft's markets, and returns how many. Raises Skip if none is worth opening."""
    subject = re.sub(r"[^\w.]+", "-", draft.subject)
    group = f"{kind.name}:{subject}:{draft.measure}:{draft.period}"
    asks = {_market_id(group, x): x for x in draft.asks if MIN_PRICE <= x.price <= 1 - MIN_PRICE}
    if not asks:
        raise Skip("the answer is all but certain")
    if draft.closes_at <= kind.now:
        raise Skip("no time is left to trade")
    now = kind.router.clock.now()
    cancel_at = (draft.due_at or draft.check_at) + kind.settings.questions.cancel_after_days * DAY
    rule = (
        f"{draft.rule} Trading closes at {draft.closes_at:%H:%M} UTC on "
        f"{spelled(draft.closes_at.date())}. Cancelled if nobody can decide it by "
        f"{spelled(cancel_at.date())}."
    )
    listings = [
        Listing(
            *(name, x.question, now, x.price, draft.closes_at, rule, group, kind.name, draft.url),
            membership=_as_rung(x),
        )
        for name, x in asks.items()
    ]
    with kind.router.ledger.write() as session:
        lock(session, "questions")
        # A draft's thresholds, and so its market ids, change with the data. Its group does not, so
        # the group shows whether it was already opened.
        if session.exec(select(Market.id).where(Market.group == group)).first():
            return 0
        opened = open_native(session, listings, kind.settings.exchange.liquidity)
        session.add_all(_row(kind, draft, name, asks[name], cancel_at) for name in opened)
    return len(opened)


def _as_rung(ask: Ask) -> Membership | None:
    if ask.threshold is None:
        return None
    label = rung_label(ask.threshold, ask.direction)
    return Membership("ladder", label, threshold=ask.threshold, direction=ask.direction)


def _market_id(group: str, ask: Ask) -> str:
    return group if ask.threshold is None else f"{group}:{ask.direction}:{ask.threshold:.12g}"


def _row(kind: Kind, draft: Draft, market: str, ask: Ask, cancel_at: datetime) -> Question:
    return Question(
        market=market,
        resolver=kind.name,
        subject=draft.subject,
        measure=draft.measure,
        period=draft.period.isoformat(),
        threshold=ask.threshold,
        direction=None if ask.threshold is None else ask.direction,
        terms=dict(draft.terms),
        check_at=draft.check_at,
        cancel_at=cancel_at,
    )


def _schedule(router: Router, name: str, tally: Pass) -> None:
    """Stores when to next write questions of this kind: soon after a failure, else nightly."""
    now = router.clock.now()
    tonight = midnight(now) + timedelta(hours=router.settings.questions.hour_utc)
    nightly = tonight if tonight > now else tonight + DAY
    with router.ledger.write() as session:
        lock(session, "questions")
        when = now + RETRY if tally.failed else nightly
        meta.put(session, _next_key(name), iso(when))


def _next_key(name: str) -> str:
    return f"questions:next:{name}"
