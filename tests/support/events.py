"""Choices and ladders, for a World and for a tape."""

from datetime import timedelta

from modelrank.feeds.legs import Membership
from modelrank.feeds.records import Listing
from modelrank.market import listings
from modelrank.strategies.assignments import assign_markets
from tests.support.home import sighting


def offer_choice(world, prices, event="cup", one_of=(), question="Will {} win the cup?"):
    """Mirrored legs, from `prices` by label. A leg's id is its label."""
    now, closes = world.clock.now(), world.clock.now() + timedelta(days=20)
    legs = [
        Listing(
            *(label, question.format(label), now, price, closes, "", event),
            membership=Membership("choice", label, "Who wins?", one_of=frozenset(one_of)),
        )
        for label, price in prices.items()
    ]
    with world.ledger.write() as session:
        listings.mirror(session, legs, world.fleet.settings.exchange.liquidity)
        assign_markets(session, world.fleet.matcher, now)


def option(label, event="cup", **more):
    """A tape's row for one leg of a choice."""
    return sighting(f"{event}-{label}", group=event, form="choice", label=label, **more)


def rung(threshold, event="rate", **more):
    cells = {"group": event, "form": "ladder", "threshold": threshold, "direction": "above"}
    return sighting(f"{event}-{threshold}", **cells | more)
