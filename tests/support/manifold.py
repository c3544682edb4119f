"""Manifold on loopback, as strict as its source."""

import copy
import math
from dataclasses import dataclass

from tests.support.venues import STALE_SECONDS, Loopback, Refusal

KEY = "manifold-key-0123456789"
BET_FIELDS = {
    "contractId": str,
    "amount": int | float,
    "outcome": str,
    "answerId": str,
    "limitProb": int | float,
    "expiresAt": int | float,
    "expiresMillisAfter": int | float,
    "dryRun": bool,
}
LIST_FIELDS = {"userId", "contractId", "answerId", "afterTime", "beforeTime", "after", "before"}
LIST_FIELDS |= {"order", "limit", "kinds", "id", "filterRedemptions"}


def refuse(status, message):
    raise Refusal(status, {"message": message})


def invalid(field, error):
    details = [{"field": field, "error": error}]
    raise Refusal(400, {"message": "Error validating request.", "details": details})


@dataclass
class Pool:
    """Evenly weighted, so that the product of its sides is constant."""

    price: float = 0.5
    depth: float = 1000.0
    closed: bool = False

    def buy(self, side, mana, limit):
        """The mana that fills before the price reaches `limit`, and its shares."""
        price, reach = (self.price, limit) if side == "YES" else (1 - self.price, 1 - limit)
        own = self.depth * math.sqrt((1 - price) / price)
        other = self.depth**2 / own
        mana = max(0.0, min(mana, self.depth * math.sqrt(reach / (1 - reach)) - other))
        left = self.depth**2 / (other + mana)
        after = (other + mana) / (other + mana + left)
        self.price = after if side == "YES" else 1 - after
        return mana, own + mana - left if mana else 0.0


def pool_of(bet):
    return ":".join(bet[name] for name in ("contractId", "answerId") if name in bet)


class ManifoldVenue(Loopback):
    """`pools` is by contract, or by "contract:answer" where a contract has several."""

    def __init__(self, clock):
        super().__init__(clock)
        self.pools = {}
        self.bets = []
        self.balance = 1000.0
        self.is_bot = True
        self._history = []

    def table(self, **more):
        given = {"url": f"{self.url}/v0", "entrant": "a", "submit": True}
        return given | {"requests_per_second": 1e6} | more

    @property
    def now(self):
        return round(self.clock.now().timestamp() * 1000)

    def route(self, request):
        if (request.method, request.path) == ("GET", "/v0/bets"):
            return self._list(request.query)
        if "authorization" not in request.headers:
            refuse(401, "Missing Authorization header.")
        if request.headers["authorization"] != f"Key {KEY}":
            refuse(401, "No private user exists with the provided API key.")
        if (request.method, request.path) == ("GET", "/v0/me"):
            return {"id": "me", "username": "Bot", "balance": self.balance, "isBot": self.is_bot}
        if (request.method, request.path) == ("POST", "/v0/bet"):
            return self._bet(request.json)
        return refuse(404, "This route does not exist.")

    def _bet(self, body):
        self._check(body)
        pool = self.pools[pool_of(body)]
        bet = {
            "id": "dry-run" if body.get("dryRun") else f"bet{len(self.bets)}",
            "userId": "me",
            "isApi": True,
            "outcome": body.get("outcome", "YES"),
            "orderAmount": body["amount"],
            "amount": 0.0,
            "shares": 0.0,
            "isCancelled": False,
            "isRedemption": False,
            "createdTime": self.now,
            **{
                x: body[x]
                for x in ("contractId", "answerId", "limitProb", "expiresAt")
                if x in body
            },
        }
        if body.get("dryRun"):
            self._fill(bet, copy.copy(pool))
        else:
            self.bets.append(bet)
            self.balance -= self._fill(bet, pool)
            self._history.append((self.now, copy.deepcopy(self.bets)))
        shown = {name: bet[name] for name in bet.keys() - {"id", "userId", "isApi"}}
        return shown | {"betId": bet["id"]}

    def _check(self, body):
        for name, value in body.items():
            if not isinstance(value, BET_FIELDS.get(name, ())):
                invalid(name, "Unrecognized key, or the wrong type")
        if "contractId" not in body or body.get("amount", 0) < 1:
            invalid("amount", "Number must be greater than or equal to 1")
        if body.get("outcome", "YES") not in ("YES", "NO"):
            invalid("outcome", "Invalid enum value")
        limit = body.get("limitProb", 0.5)
        if not 0.01 <= limit <= 0.99:
            invalid("limitProb", "Number must be from 0.01 to 0.99")
        if abs(limit * 100 - round(limit * 100)) > 1e-9:
            refuse(400, "limitProb must be in increments of 0.01 (i.e. whole percentage points)")
        if body.get("expiresAt", math.inf) < self.now:
            refuse(400, "Bet cannot expire in the past.")
        has_answers = any(name.startswith(f"{body['contractId']}:") for name in self.pools)
        if has_answers and "answerId" not in body:
            refuse(400, "answerId must be specified for multi bets")
        if ":" in body["contractId"] or pool_of(body) not in self.pools:
            refuse(404, "Answer not found" if has_answers else "Contract not found.")
        if self.pools[pool_of(body)].closed:
            refuse(403, "Trading is closed.")
        if body["amount"] > self.balance:
            refuse(403, "Insufficient balance.")

    def _fill(self, bet, pool):
        limit = bet.get("limitProb", 0.99 if bet["outcome"] == "YES" else 0.01)
        mana, shares = pool.buy(bet["outcome"], bet["orderAmount"] - bet["amount"], limit)
        bet["amount"] += mana
        bet["shares"] += shares
        bet["isFilled"] = bet["amount"] >= bet["orderAmount"] - 1e-9
        return mana

    def move(self, contract, price):
        """Others trade, and may fill our open orders."""
        self.pools[contract].price = price
        for bet in self.bets:
            if pool_of(bet) == contract and bet.get("expiresAt", math.inf) > self.now:
                self.balance -= self._fill(bet, self.pools[contract])
        self._history.append((self.now, copy.deepcopy(self.bets)))

    def _list(self, query):
        for name in query.keys() - LIST_FIELDS:
            invalid(name, "Unrecognized key")
        seen_at = self.now - STALE_SECONDS * 1000
        bets = next((bets for time, bets in reversed(self._history) if time <= seen_at), [])
        return [
            # A job marks expired orders once a minute.
            bet | {"isCancelled": bet.get("expiresAt", math.inf) + 60_000 <= seen_at}
            for bet in reversed(bets)
            if bet["userId"] in query.get("userId", ["me"])
            and all(bet.get(x) in query[x] for x in query.keys() & {"contractId", "answerId"})
            and bet["createdTime"] > float(query.get("afterTime", [0])[0])
        ]

    def held(self, contract):
        mine = [bet for bet in self.bets if pool_of(bet) == contract]
        return sum(bet["shares"] * (1 if bet["outcome"] == "YES" else -1) for bet in mine)
