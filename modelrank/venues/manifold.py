"""Reads a Manifold account, places its limit orders, and finds those orders again."""

from datetime import datetime, timedelta

from pydantic import AliasChoices, ConfigDict, Field, RootModel
from pydantic.alias_generators import to_camel

from modelrank.feeds.http import SourceError
from modelrank.feeds.mirrors import manifold
from modelrank.ledger.tables.venues import Submission
from modelrank.venues.outbox import OutboxItem, SendResult
from modelrank.venues.venue import Venue, VenueReply, changed

# What an order has bought is taken as final this long after it expires. That allows for Manifold's
# queue, its cached lists and a difference between the clocks.
SETTLED_AFTER = timedelta(minutes=2)
LOOK_BACK = timedelta(hours=1)
# A 503 reply with one of these messages means that no bet was placed.
_BUSY = ("Please try betting again", "Transaction conflict", "High volume of requests")


class _Reply(VenueReply):
    model_config = ConfigDict(alias_generator=to_camel)


class ManifoldAccount(_Reply):
    id: str
    username: str
    balance: float
    is_bot: bool | None = None


class _Bet(_Reply):
    id: str = Field(validation_alias=AliasChoices("betId", "id"))
    outcome: str
    amount: float
    shares: float
    expires_at: float | None = None
    is_filled: bool | None = None
    is_cancelled: bool | None = None
    is_api: bool | None = None
    bet_group_id: str | None = None

    def accepted(self, *, over: bool) -> SendResult:
        fill = {"id": self.id, "mana": self.amount, "shares": self.shares}
        return SendResult(
            "accepted", reply=fill, final=bool(over or self.is_filled or self.is_cancelled)
        )


class _Bets(RootModel[list[_Bet]], VenueReply):
    pass


class ManifoldVenue(Venue):
    name = "manifold"
    address = manifold.Manifold.address
    scheme = "Key"

    def account(self) -> ManifoldAccount:
        return ManifoldAccount.read(self.client.json("/me"))

    def send(self, submission: Submission) -> SendResult:
        bet = _Bet.read(self.client.json("/bet", body=submission.body))
        return bet.accepted(over=submission.kind == "dry run")

    def look_up(self, item: OutboxItem, now: datetime) -> SendResult | None:
        """Finds an order among the account's bets, and returns its state, or None if unclear yet.

        Manifold stores no id of ours, so an order is recognized by its expiry time, which is unique
        within its market. An order counts as absent only once it has expired, since from then on
        the venue refuses it, however late it arrives.
        """
        order = item.submission
        over = now >= order.deadline + SETTLED_AFTER
        query = {
            "userId": order.detail["account"],
            "contractId": order.body["contractId"],
            "afterTime": milliseconds(order.time - LOOK_BACK),
            "filterRedemptions": "true",
        }
        if answer := order.body.get("answerId"):
            query["answerId"] = answer
        bets = _Bets.read(self.client.json("/bets", query)).root
        for bet in bets:
            if (bet.expires_at, bet.outcome) == (order.body["expiresAt"], order.body["outcome"]):
                return bet.accepted(over=over)
        # Our orders all have an expiry, so an API bet without one suggests that the field has
        # changed. Bets with a group id are exempt: an order on another answer of the same market
        # creates those, with no expiry.
        if any(bet.is_api and bet.expires_at is None and not bet.bet_group_id for bet in bets):
            raise changed("expiresAt")
        if not over:
            return None
        if item.in_doubt:
            return SendResult("absent", "it never reached Manifold", final=False)
        return SendResult("accepted", reply=item.reply)

    def is_passing(self, error: SourceError) -> bool:
        busy = error.status == 503 and any(words in error.said for words in _BUSY)
        return busy or super().is_passing(error)


def milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)
