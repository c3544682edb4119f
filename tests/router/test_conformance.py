"""Every provider's replies and faults, in its own wire format, through the real LiteLLM."""

import random
from collections import Counter
from dataclasses import replace
from itertools import chain, cycle

import pytest

from modelrank.router.failures import REFUSAL
from modelrank.router.provider import UNWATCHED
from tests.support.providers import PROVIDERS, Said, forecast, lost
from tests.support.world import World

every_provider = pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
SOUND = Said(forecast())
REPLIES = {
    "sound": (SOUND, None),
    "reasoning": (Said(forecast(), reasoning=2000), None),
    "cached": (Said(forecast(), cached=800), None),
    "cut": (Said('{"m1": {"reason": "Bec', reasoning=3996, ending="cut"), "max_output_tokens"),
    "refused": (Said("", ending="refused"), REFUSAL),
}
# Each kind of fault: the requests made, whether they may be billed, and whether it sits out.
FAULTS = {
    **dict.fromkeys(["key", "credit", "forbidden", "id", "long wait"], (1, False, True)),
    **dict.fromkeys(["too long", "too large", "unprocessable", "content"], (1, False, False)),
    **dict.fromkeys(["rate", "500", "overloaded"], (2, False, False)),
    **dict.fromkeys(["408", "502", "504"], (2, True, False)),
}


@every_provider
@pytest.mark.parametrize("kind", REPLIES)
def test_a_reply_is_read_and_billed_once_at_what_was_served(stand_in, provider, kind):
    said, error = REPLIES[kind]
    answer = stand_in.use(provider).ask(provider.reply(said))
    if error:
        assert answer.status == "invalid" and error in answer.error
    else:
        assert answer.value.probabilities == {"a": 0.7}
    (call,) = stand_in.calls
    assert call.cost_usd == pytest.approx(provider.cost(said)) == stand_in.charged
    assert len(stand_in.server.requests) == 1 and not stand_in.sits_out
    assert call.detail.get("reasoning_tokens") in (None, said.reasoning)
    assert UNWATCHED not in call.detail, "LiteLLM no longer sends through httpx"


@every_provider
@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_costs_no_more_than_it_must(stand_in, provider, kind):
    answer = stand_in.use(provider).ask(provider.fault(kind))
    assert answer.status == "error" and answer.error.startswith(REFUSAL) == (kind == "content")
    requests = len(stand_in.server.requests)
    assert (requests, stand_in.charged > 1e-9, stand_in.sits_out) == FAULTS[kind]
    assert [call.cost_usd for call in stand_in.calls] == [None] * requests


@every_provider
def test_a_short_wait_is_waited_out(stand_in, provider):
    answer = stand_in.use(provider).ask(provider.fault("rate"), provider.reply(SOUND))
    assert answer.status == "ok" and stand_in.waits == [2] and not stand_in.sits_out
    assert stand_in.charged == pytest.approx(provider.cost(SOUND))


@every_provider
def test_a_lost_reply_is_charged_and_asked_for_again(stand_in, provider):
    reply = provider.reply(SOUND)
    assert stand_in.use(provider).ask(lost(reply), reply).status == "ok"
    assert stand_in.calls[0].cost_usd is None and not stand_in.sits_out
    assert stand_in.charged > 2 * provider.cost(SOUND)


@every_provider
@pytest.mark.parametrize("count", [-5000, 1000.5, 2**31])
def test_a_count_that_cannot_be_true_leaves_the_cost_unknown(stand_in, provider, count):
    assert stand_in.use(provider).ask(provider.reply(Said(forecast(), read=count))).status == "ok"
    (call,) = stand_in.calls
    assert call.cost_usd is call.input_tokens is None
    assert provider.cost(SOUND) < stand_in.charged < 0.1


@every_provider
def test_a_refused_schema_is_stepped_down_and_that_is_remembered(stand_in, provider):
    def handle(request):
        strict = provider.format_of(request.json) == "json_schema"
        return provider.fault("format") if strict else provider.reply(SOUND)

    stand_in.use(provider, attempts=1)
    for requests in (2, 1):
        assert stand_in.ask(handle).status == "ok" and len(stand_in.server.requests) == requests
        assert stand_in.charged == pytest.approx(provider.cost(SOUND))


@pytest.mark.slow
def test_under_a_mix_the_cap_holds_and_the_board_shows_what_was_served(user, serve, monkeypatch):
    """A lost reply counts at the model's mean, so the board is as near as that one was typical."""
    monkeypatch.setenv("STAND_IN_KEY", "key-of-the-stand-in")
    served, lost_one, cap = Counter(), set(), 0.9
    passing = [kind for kind, (_, billed, out) in FAULTS.items() if not (billed or out)]
    losses = cycle(["cut off", "408", "502", "504", "miscounted", None, None])

    def server_of(name, provider):
        dice = random.Random(name)
        kinds = [*dice.sample(list(REPLIES), len(REPLIES)), "lost"]
        for fault in dice.sample(passing, 2):
            kinds.insert(dice.randrange(len(kinds)), fault)
        turns = chain(kinds, cycle(REPLIES))
        loss = next(losses)

        def handle(_):
            if (kind := next(turns)) in passing:
                return provider.fault(kind)
            said = (
                REPLIES[kind][0] if kind in REPLIES else Said(forecast(), dice.randint(700, 1700))
            )
            served[name] += provider.cost(said)
            if kind != "lost" or not loss:
                return provider.reply(said)
            lost_one.add(name)
            if loss == "miscounted":
                return provider.reply(replace(said, read=-5000))
            return lost(provider.reply(said)) if loss == "cut off" else provider.fault(loss)

        return serve(handle)

    pool = [p.entry(server_of(name, p).url, name, attempts=1) for name, p in PROVIDERS.items()]
    world = World(user)
    with world.ledger:
        even = {"min_weight": 1, "max_weight": 1}
        world.configure(*pool, budget={"usd_per_day": cap}, die=even, wakeup={"group_size": 1})
        world.offer(*(f"q{n}" for n in range(150)))
        while world.wake().status != "waiting":
            pass
        assert not world.faults()
    assert 0.7 * cap < served.total() <= cap and 2 < len(lost_one) < len(served) == 13
    for name, row in user.board().items():
        assert row["spend_usd"] == pytest.approx(served[name], 0.1 if name in lost_one else 1e-9)
