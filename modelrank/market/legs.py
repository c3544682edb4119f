"""Stores which markets make up each event, as their source describes them.

An *event* is one question whose *legs* are markets: a choice among outcomes, or a ladder of
thresholds. A listing's *membership* says which event its market belongs to, and as which leg. The
form "plain" means that the market's group is no event. A stored event *stands* while its legs fit
its form, and is otherwise treated as an ordinary group of markets.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlmodel import Session, col, select, update

from modelrank.feeds.legs import MAX_LABEL_CHARS, Membership, label_key
from modelrank.feeds.records import Listing
from modelrank.ledger.database import batches
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.market_events import MarketEvent, MarketLeg

TITLE_CHARS = 1000


def record(session: Session, listings: Iterable[Listing]) -> None:
    """Stores which of these markets together form one question (an event), as their source says.

    The listings' markets must already exist. A listing with no `membership` changes nothing.
    """
    said: dict[str, dict[str, Membership]] = defaultdict(dict)
    for listing in listings:
        if listing.membership and listing.group:
            said[listing.group][listing.id] = listing.membership
    for batch in batches(sorted(said)):
        _record(session, {group: said[group] for group in batch})


def _record(session: Session, said: Mapping[str, Mapping[str, Membership]]) -> None:
    known = session.exec(select(MarketEvent).where(col(MarketEvent.id).in_(said)))
    events = {event.id: event for event in known}
    latest = {group: list(members.values())[-1] for group, members in said.items()}
    for group, whole in latest.items():
        if group not in events and whole.form != "plain":
            events[group] = MarketEvent(id=group, form=whole.form)
            session.add(events[group])
    if not events:
        return
    session.flush()
    legs: dict[str, dict[str, MarketLeg]] = defaultdict(dict)
    for leg in session.exec(select(MarketLeg).where(col(MarketLeg.event).in_(events))):
        legs[leg.event][leg.market] = leg
    # A market that is new to its event may have belonged to another event before.
    formed = [group for group in events if latest[group].form != "plain"]
    joining = [market for group in formed for market in said[group] if market not in legs[group]]
    moving: dict[str, MarketLeg] = {}
    for batch in batches(joining):
        elsewhere = select(MarketLeg).where(col(MarketLeg.market).in_(batch))
        moving |= {leg.market: leg for leg in session.exec(elsewhere)}
        # These markets are matched to strategies again, since all the markets of an event go to the
        # same strategies.
        session.exec(update(Market).where(col(Market.id).in_(batch)).values(matched_with=None))
    for group, event in events.items():
        for market, member in said[group].items():
            if member.form != "plain":
                stored = legs[group].get(market) or moving.get(market)
                leg = stored or MarketLeg(market=market, event=group)
                legs[group][market] = _described(leg, group, member)
                session.add(leg)
        _describe(event, latest[group], legs[group])


def _described(leg: MarketLeg, event: str, member: Membership) -> MarketLeg:
    leg.event = event
    leg.label = _line(member.label, MAX_LABEL_CHARS)
    leg.threshold = member.threshold
    leg.direction = member.direction
    leg.rank = member.rank
    return leg


def _describe(event: MarketEvent, said: Membership, legs: Mapping[str, MarketLeg]) -> None:
    if said.form == "plain":
        # The source now calls the group plain, as when some other market joins it. A set of
        # thresholds is still valid then, but a choice among outcomes is not.
        event.stands = event.stands and event.form == "ladder"
        return
    event.stands = _bear_out(legs.values(), said.form)
    event.form = said.form
    event.title = _line(said.title, TITLE_CHARS) or event.title
    event.exhaustive = bool(said.one_of) and said.one_of <= legs.keys()
    event.dated = said.dated


def _bear_out(legs: Collection[MarketLeg], form: str) -> bool:
    """Returns whether these markets make one valid question of this form.

    There must be at least two, with distinct labels. In a "ladder" they must have distinct
    thresholds or directions, and in a "choice" among outcomes they must have none. A source may
    send the markets in several replies, so they can be checked against each other only once they
    are stored.
    """
    labels = {label_key(leg.label) for leg in legs} - {""}
    rungs = {(leg.threshold, leg.direction) for leg in legs if leg.direction}
    rungs_needed = len(legs) if form == "ladder" else 0
    return len(labels) == len(legs) > 1 and len(rungs) == rungs_needed


def _line(text: str, chars: int) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:chars].rstrip()
