"""Runs one pass of work at a venue, for the fleet's job and for `venues sync`."""

from dataclasses import dataclass, field

from sqlmodel import func, select

from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.config.logs import log
from modelrank.config.secrets import redact
from modelrank.feeds.http import SourceError
from modelrank.ledger import backoffs, health, meta, seal
from modelrank.ledger.tables.venues import Receipt, Submission
from modelrank.router.router import Router
from modelrank.venues import orders, outbox
from modelrank.venues.delivery import Delivery, expire
from modelrank.venues.manifold import ManifoldVenue
from modelrank.venues.metaculus import Metaculus
from modelrank.venues.outbox import UNFINISHED, OutboxItem
from modelrank.venues.tournaments import Tournaments, give_up
from modelrank.venues.venue import explained


@dataclass
class SyncResult:
    """The result of one round of work at a site. `changed` holds the new or updated requests."""

    idle: str | None = None  # why the venue was not contacted
    faults: list[str] = field(default_factory=list)
    changed: list[OutboxItem] = field(default_factory=list)


def sync(router: Router, venue: str, *, thorough: bool = False) -> SyncResult:
    """Checks, prepares and sends the requests for one outside site, and returns what happened.

    `thorough` is set when a person asked for this run. It then reads the account and the scores
    even if they are not due. If background workers are running, it leaves new questions to them,
    since otherwise both could pay for the same answer.
    """
    ledger = router.ledger
    own = router.settings.venues.enabled[venue]
    backoff_key = f"venue:{venue}"
    if router.settings.offline and own.url is None:
        return SyncResult(idle="offline = true, and its table gives no url")
    with ledger.write() as session:
        if reason := outbox.barred(session):
            return SyncResult(idle=reason)
        last_submission = session.exec(select(func.max(Submission.id))).one() or 0
        last_receipt = session.exec(select(func.max(Receipt.id))).one() or 0
        now = router.clock.now()
        expire(session, venue, now, submit=own.submit)
        backoff = backoffs.in_force(session, [backoff_key], now).get(backoff_key)
    done = SyncResult()
    try:
        if backoff:
            raise ModelRankError(f"left alone until {iso(backoff.until)}: {backoff.reason}")
        _PASSES[venue](router, done.faults, thorough)
    except ModelRankError as error:
        reason = redact(explained(error))[: outbox.MAX_REASON_CHARS]
        done.faults.append(reason)
        if isinstance(error, SourceError) and error.retry_after:
            until = router.clock.now() + backoffs.asked_for(error.retry_after)
            with ledger.write() as session:
                backoffs.begin(session, backoff_key, until, reason)
    seal.seal(ledger, ["submissions", "receipts"])
    with ledger.read() as session:
        new = (Submission.id > last_submission) | (Receipt.id > last_receipt)
        done.changed = outbox.items(session, Submission.venue == venue, new)
    return done


def _manifold(router: Router, faults: list[str], thorough: bool) -> None:
    settings = router.settings
    own = settings.venues.manifold
    assert own
    with ManifoldVenue.connect(own, own.api_key_env, offline=settings.offline) as venue:
        with router.ledger.read() as session:
            unfinished = outbox.items(session, Submission.venue == venue.name, UNFINISHED)
            traded = orders.traded_markets(session, own, router.clock.now())
        if not (unfinished or traded or thorough):
            return
        delivery = Delivery(router.ledger, router.clock, venue, own.submit, faults)
        delivery.reconcile()
        account = venue.account()
        with router.ledger.write() as session:
            orders.plan(session, own, account, router.clock.now())
            meta.put(session, orders.BALANCE, str(account.balance))
        delivery.send()


def _metaculus(router: Router, faults: list[str], thorough: bool) -> None:
    settings = router.settings
    own = settings.venues.metaculus
    assert own
    with router.ledger.write() as session:
        give_up(session, own.entrant, router.clock.now())
        left_to_fleet = thorough and health.live_workers(session, router.clock.now())
    with Metaculus.connect(own, own.token_env, offline=settings.offline) as venue:
        delivery = Delivery(router.ledger, router.clock, venue, own.submit, faults)
        delivery.reconcile()
        delivery.send()
        tournaments = Tournaments(router, own, venue, delivery)
        if left_to_fleet:
            log.warning("A fleet is running, so new questions are left for it to answer.")
        else:
            tournaments.answer_open()
        tournaments.review(due=thorough)


_PASSES = {"manifold": _manifold, "metaculus": _metaculus}
