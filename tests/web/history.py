"""A live ledger with a past: two windows, a retired model, a disabled strategy, corrections."""

import json
import random

from sqlmodel import select

from modelrank.ledger.tables import Call, Window
from modelrank.ledger.tables.seal import CostCorrection
from tests.support.home import GENERALIST
from tests.support.models import completion, failure, forecasting

RETIRED = "a-retired-model-with-a-very-long-name-2025-08-07"
SETTINGS = {"wakeup": {"review_hours": 0}, "leaderboard": {"min_groups": 2}}


def unsteady(rng):
    """Mostly a forecast; now and then a hold, nonsense, a refusal or a reply without a cost."""
    forecast = forecasting(lambda *_: rng.choice((10, 25, 40, 65, 80, 92)))
    turns = iter(range(10**6))

    def answer(body):
        match next(turns) % 11:
            case 2:
                return json.dumps(json.loads(forecast(body)) | {"hold": True})
            case 4:
                return "Nonsense."
            case 7:
                return failure(400, "This request is malformed.")
            case 9:
                return completion(forecast(body), tokens=(-1, -1))
        return completion(forecast(body), tokens=(rng.randrange(500, 9000), 100))

    return answer


def live_through(world, model):
    """Markets w1-* open in window 1 and w2-* in window 2. Some of each stay open."""
    rng = random.Random(3)
    model.behaviour = unsteady(rng)
    kept = model.entry("alpha"), model.entry("beta")

    def trade(prefix, strategies):
        for n in range(6):
            world.offer(f"{prefix}-{n}", price=rng.choice((0.3, 0.5, 0.6)))
            world.offer(f"{prefix}-honey-{n}")
            for strategy in strategies:
                world.pass_time(hours=rng.randrange(1, 5))
                world.wake(strategy)

    def decide(*markets):
        world.pass_time(hours=1)
        for market in markets:
            world.propose(market, rng.choice(("YES", "NO")))

    world.user.mandate("general", GENERALIST)
    world.user.mandate("honey", "---\nkeywords: honey\n---\nCount the hives.\n")
    world.configure(*kept, model.entry(RETIRED), **SETTINGS)
    trade("w1", ("general", "general", "honey"))
    decide("w1-1", "w1-2", "w1-honey-0", "w1-honey-1")
    world.propose("w1-0", "YES")
    world.pay()
    with world.ledger.write() as session:
        session.add(Window(start=world.clock.now(), reason="A new prompt."))
    trade("w2", ("general", "general"))
    world.user.mandate("honey", "---\nkeywords: honey\nenabled: false\n---\nCount the hives.\n")
    world.configure(*kept, **SETTINGS)
    trade("w2b", ("general", "general"))
    decide("w1-3", "w1-4", "w2-0", "w2-1", "w2-2", "w2b-0", "w2b-1")
    world.propose("w2-3", "CANCEL")
    world.propose("w2-4", "MKT", 0.3)
    world.pay()
    world.propose("w1-0", "NO")
    world.pay()
    with world.ledger.write() as session:
        call = session.exec(select(Call).order_by(Call.id)).first()
        was = {f"old_{x}": getattr(call, x) for x in ("cost_usd", "cost_source", "charged_usd")}
        now = {"cost_usd": 0.25, "cost_source": "proxy"}
        session.add(CostCorrection(time=world.clock.now(), call_id=call.id, **was, **now))
        call.sqlmodel_update(now)
    return world
