"""Runs one sync, which updates the mirrored markets, opens new ones and records how it went."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import Event

from sqlmodel import col, not_, or_, select

from modelrank.config.clock import Clock, iso
from modelrank.config.logs import log
from modelrank.config.mirrors import Mirror
from modelrank.config.settings import Settings
from modelrank.feeds.http import Client
from modelrank.feeds.mirrors import SERVICES
from modelrank.feeds.mirrors.service import Service
from modelrank.feeds.mirrors.sighting import Sighting
from modelrank.ledger import backoffs, health
from modelrank.ledger.database import BATCH, Ledger
from modelrank.ledger.outcomes import status_column
from modelrank.ledger.tables import Market
from modelrank.market.twins import join_twins
from modelrank.mirrors.candidates import Candidates
from modelrank.mirrors.updates import Updates

# At most this many open events are fetched again in one sync, to find markets added to them.
RECHECKED_EVENTS = 50
# If an exchange's list omits the markets' rules, this many open markets are fetched by id in each
# sync, to see whether their rules were edited.
REREAD_RULES = 50
NO_ANSWER = (
    "No source of markets answered. Check the network and [mirrors] in modelrank.toml. "
    "`modelrank demo` needs no source."
)


@dataclass
class Synced:
    """The result of syncing one service.

    `filtered` counts by reason the markets that were left out on purpose, and `skipped` counts what
    went wrong. `rest_until` is the time until which the service asked not to be contacted.
    """

    source: str
    answered: bool = False
    error: str | None = None
    rest_until: datetime | None = None
    done: Counter[str] = field(default_factory=Counter)
    filtered: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)


def addresses(settings: Settings) -> dict[type[Service], str]:
    """Returns the address of each service that the settings allow to be contacted."""
    found = {
        kind: _own(settings, kind).address(kind.address, offline=settings.offline)
        for kind in SERVICES
    }
    return {kind: address for kind, address in found.items() if address}


def sync_mirrors(ledger: Ledger, settings: Settings, clock: Clock) -> list[Synced]:
    """Syncs every enabled service, and returns the result for each.

    Each service has its own thread, so that a slow one does not let the others' prices go stale.
    """
    stop = Event()
    with ThreadPoolExecutor(len(SERVICES)) as threads:
        running = [
            threads.submit(_sync, kind, address, ledger, settings, clock, stop)
            for kind, address in addresses(settings).items()
        ]
        try:
            synced = [future.result() for future in running]
        except KeyboardInterrupt:
            stop.set()
            log.warning("Stopping. Waiting for the mirrors' requests that are under way.")
            raise
    with ledger.write() as session:
        join_twins(session, clock.now())
    return synced


def _own(settings: Settings, kind: type[Service]) -> Mirror:
    own: Mirror = getattr(settings.mirrors, kind.name)
    return own


def _sync(
    kind: type[Service], address: str, ledger: Ledger, settings: Settings, clock: Clock, stop: Event
) -> Synced:
    with ledger.read() as session:
        if backoff := backoffs.in_force(session, [kind.name], clock.now()).get(kind.name):
            return Synced(kind.name, error=backoff.reason, rest_until=backoff.until)
    own = _own(settings, kind)
    pace = own.requests_per_second or kind.per_second
    with Client(address, per_second=pace, timeout_seconds=own.timeout_seconds) as client:
        synced = _Sync(kind(client, own, clock, stop), ledger, settings).run()
    _report(ledger, synced, clock.now())
    return synced


def _report(ledger: Ledger, synced: Synced, now: datetime) -> None:
    detail = {**synced.done, "filtered": dict(synced.filtered), "skipped": dict(synced.skipped)}
    rest = {"rest_until": iso(synced.rest_until)} if synced.rest_until else {}
    with ledger.write() as session:
        health.report(
            session, "source", synced.source, now, error=synced.error, detail=detail | rest
        )
        if synced.rest_until:
            backoffs.begin(session, synced.source, synced.rest_until, synced.error or "")
    if synced.error or synced.skipped:
        why = {"error": synced.error} if synced.error else {}
        log.warning(
            "Mirror skipped some or all", source=synced.source, skipped=detail["skipped"], **why
        )
    else:
        log.info("Mirror synced", source=synced.source, **synced.done)


class _Sync:
    """One sync of one service. It writes as it reads, so a failure keeps what came before."""

    def __init__(self, service: Service, ledger: Ledger, settings: Settings) -> None:
        self.service, self.own, self.mirrors = service, service.settings, settings.mirrors
        self.now = service.started
        self.updates = Updates(ledger, service.name, self.own, settings.exchange, service.clock)
        self.watched = self._watched(ledger)
        events = self.updates.open_events() if self.own.whole_events else set()
        self.candidates = Candidates(
            self.own, self.now, self.mirrors.prefer_days, events, service.skipped
        )
        self.seen: set[str] = set()
        self.listed_without_rules: list[str] = []

    def run(self) -> Synced:
        # Markets that await an outcome or its payout are fetched first. The list of open markets is
        # long, and the exchange may refuse more requests before its end.
        awaited = {x for x, status in self.watched.items() if status in ("closed", "proposed")}
        self._look_up(awaited)
        self._read(self.service.listed())
        self._read(self.service.whole_events(self._events_to_fetch()))
        self._look_up(self.watched.keys() - self.seen - awaited)
        for sightings in _gathered(self._chosen()):
            self.updates.open(sightings)
        self._reread_rules()
        return self._result()

    def _watched(self, ledger: Ledger) -> dict[str, str]:
        """Returns the status of each copied market that may still change, by the exchange's id."""
        since = self.now - timedelta(days=self.mirrors.watch_days)
        query = select(Market.id, status_column(self.now)).where(
            Market.source == self.service.name,
            col(Market.mirrored),
            not_(col(Market.manual)),
            or_(Market.status != "paid", col(Market.payable_at) >= since),
        )
        with ledger.read() as session:
            return {market.partition(":")[2]: state for market, state in session.exec(query)}

    def _read(self, pages: Iterable[list[Sighting]]) -> None:
        for sightings in _gathered(map(self._known_among, pages)):
            self.updates.follow(sightings)

    def _known_among(self, page: list[Sighting]) -> list[Sighting]:
        """Returns the page's markets that we already copy, and offers the rest to `candidates`."""
        known: list[Sighting] = []
        new: list[Sighting] = []
        for sighting in page:
            status = self.watched.get(sighting.id)
            # An exchange's list may still show a resolved market as open, so it is ignored for a
            # market that has an outcome. Only a look-up by id can withdraw an outcome.
            if sighting.id in self.seen or status in ("proposed", "paid"):
                continue
            self.seen.add(sighting.id)
            (known if status else new).append(sighting)
            if status == "open" and not self._has_rules(sighting):
                self.listed_without_rules.append(sighting.id)
        self.candidates.consider(new, page)
        return known

    def _events_to_fetch(self) -> list[str]:
        """Returns the ids of the events to fetch whole: some that are open, and then new ones."""
        if not self.own.whole_events:
            return []
        new, known = self.candidates.events_to_fetch(self._room())
        return self._shuffled(known)[:RECHECKED_EVENTS] + self._shuffled(new)

    def _shuffled(self, ids: Collection[str]) -> list[str]:
        """Shuffles the ids, so that a limit on requests does not always leave out the same ones."""
        return random.Random(iso(self.now)).sample(sorted(ids), len(ids))

    def _room(self) -> int:
        return max(0, self.own.max_markets - self.updates.count_open())

    def _look_up(self, markets: set[str]) -> None:
        """Fetches these markets by id and stores what the service says, open markets first."""
        ids = sorted(self._shuffled(markets), key=lambda market: self.watched[market] != "open")
        for sightings in _gathered(self.service.look_up(ids)):
            self.seen.update(sighting.id for sighting in sightings)
            self.updates.follow(sightings)

    def _chosen(self) -> Iterator[list[Sighting]]:
        """Yields the new markets to open, fetching again any that were listed without rules."""
        best = self.candidates.best(self.updates.new_among(self.candidates.ids), self._room())
        # Nobody should forecast a question without its rules.
        bare = dict.fromkeys(x.id for x in best if not self._has_rules(x))
        yield [sighting for sighting in best if sighting.id not in bare]
        for sightings in self.service.look_up(list(bare)):
            yield list(filter(self.candidates.passes, sightings))

    def _has_rules(self, sighting: Sighting) -> bool:
        """Returns whether a market came with its rules, as it does when its event is fetched."""
        return self.service.lists_rules or bool(sighting.event_id)

    def _reread_rules(self) -> None:
        """Fetches a random few of the open markets whose rules the list left out."""
        ids = self._shuffled(self.listed_without_rules)
        for sightings in _gathered(self.service.look_up(ids[:REREAD_RULES])):
            self.updates.follow_wordings(sightings)

    def _result(self) -> Synced:
        service = self.service
        rest = backoffs.asked_for(service.retry_after)
        skipped = service.skipped + self.updates.skipped
        nothing_read = skipped and not self.seen and not self.updates.done
        return Synced(
            source=service.name,
            answered=service.answered,
            error=service.error or (f"no market read: {min(skipped)}" if nothing_read else None),
            rest_until=service.clock.now() + rest if rest else None,
            done=self.updates.done,
            filtered=self.candidates.filtered,
            skipped=skipped,
        )


def _gathered(pages: Iterable[list[Sighting]]) -> Iterator[list[Sighting]]:
    """Regroups pages of sightings into batches that are small enough for a short transaction."""
    waiting: list[Sighting] = []
    for page in pages:
        waiting += page
        while len(waiting) >= BATCH:
            yield waiting[:BATCH]
            del waiting[:BATCH]
    if waiting:
        yield waiting
