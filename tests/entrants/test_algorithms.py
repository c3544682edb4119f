"""Strategies that are code: the two bundled ones, and an author's own."""

import random
import re
import sys
from datetime import date, timedelta
from itertools import accumulate, pairwise
from textwrap import indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.config.errors import InputError
from modelrank.config.trading import Strategies
from modelrank.ledger.tables import Bet, Call, Market, Wakeup
from modelrank.strategies import algorithm
from modelrank.strategies.algorithm import Rung, Situation
from modelrank.strategies.algorithmic.consistency import LadderConsistency
from modelrank.strategies.algorithmic.series_signal import SeriesSignal
from modelrank.strategies.loader import ALGORITHMIC, load_mandates
from modelrank.strategies.mandate import read_mandate
from tests.support.home import ROOT, sighting
from tests.support.ladders import monthly, offer_ladder, serve_series
from tests.support.news import NewsServer
from tests.support.world import START

OWN = "---\nalgorithm: {}\n---\nMy own.\n"
RISING = monthly([round(1 + n / 10, 1) for n in range(48)])  # to 5.7


@pytest.fixture(autouse=True)
def _forget_the_authors_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("mine", "theirs", "theirs.rules", "longshots"):
        sys.modules.pop(name, None)


def code(forecast="return {m.id: 0.8 for m in situation.markets}", wants="return True"):
    return (
        "from modelrank.strategies.algorithm import Algorithm, View\n"
        "class Mine(Algorithm):\n"
        f"    def wants(self, market):\n{indent(wants, ' ' * 8)}\n"
        f"    def forecast(self, situation):\n{indent(forecast, ' ' * 8)}\n"
    )


def own(user, *arguments, **options):
    user.write("strategies/mine.py", code(*arguments, **options))
    return user.mandate("mine", OWN.format("mine:Mine"))


def bundled(user, name):
    user.mandate(name, (ALGORITHMIC / f"{name}.md").read_text())


def rung(threshold, price=0.5, direction="above", measure="level", period="2026-01-01", places=1):
    terms = Rung("fred", "X", measure, period, threshold, direction, places)
    return algorithm.Market(f"{direction} {threshold}", "?", price, rung=terms)


def signal(history, *markets, now=START):
    views = SeriesSignal().forecast(Situation(now, markets, {"X": history}))
    return [view.probability for view in views.values()]


def test_two_algorithms_come_beside_the_seventy(tmp_path):
    mandates = load_mandates(tmp_path, Strategies()).checked()
    assert [k for k, m in mandates.items() if m.algorithm] == [
        "ladder-consistency",
        "series-signal",
    ]
    assert sum(m.algorithm is None for m in mandates.values()) == 70


def test_a_crossed_ladder_is_traded_toward_order_and_the_board_ignores_it(world, model):
    bundled(world.user, "ladder-consistency")
    world.configure(model.entry(), wakeup={"group_size": 2}).offer("rain")
    offer_ladder(world, {4.0: 0.9, 4.2: 0.4, 4.4: 0.7, 4.6: 0.1})
    assert world.wake("ladder-consistency").bets == 2
    prices = {market.id: market.price for market in world.rows(Market)}
    assert 0.4 < prices["UNRATE>4.2"] <= 0.55 <= prices["UNRATE>4.4"] < 0.7
    assert (prices["rain"], prices["UNRATE>4.0"]) == pytest.approx((0.5, 0.9))
    world.propose("UNRATE>4.2", "YES")
    world.pay()
    assert [bet["model"] for bet in world.user.export("bets")] == ["", ""]
    assert [(m["bets"], m["forecasts"]) for m in world.user.board().values()] == [(0, 0)]
    assert model.requests == world.rows(Call) == world.faults() == []


@pytest.mark.slow
@given(st.lists(st.tuples(st.floats(0.001, 0.999), st.booleans()), min_size=1, max_size=8))
def test_mended_prices_are_in_order_and_then_left_alone(rungs):
    def ladder(chances):
        return [
            rung(n, p if up else 1 - p, "above" if up else "below")
            for n, (p, (_, up)) in enumerate(zip(chances, rungs, strict=True))
        ]

    markets = ladder([price for price, _ in rungs])
    views = LadderConsistency().forecast(Situation(START, markets[::-1]))
    prices = [views[m.id].probability if m.id in views else m.price for m in markets]
    chances = [p if up else 1 - p for p, (_, up) in zip(prices, rungs, strict=True)]
    assert all(lower >= higher - 1e-8 for lower, higher in pairwise(chances))
    assert sum(chances) == pytest.approx(sum(price for price, _ in rungs))
    assert LadderConsistency().forecast(Situation(START, ladder(sorted(chances)[::-1]))) == {}


def test_the_signal_trades_a_ladder_on_its_own_series(world, model):
    bundled(world.user, "series-signal")
    with NewsServer() as news:
        world.configure(model.entry(), sources=serve_series(news, {"UNRATE": RISING}))
        offer_ladder(world, {5.75: 0.5, 5.95: 0.3})
        assert world.wake("series-signal").status == "forecast"
    assert [(bet.market, bet.side) for bet in world.rows(Bet)] == [
        ("UNRATE>5.75", "YES"),
        ("UNRATE>5.95", "NO"),
    ]
    assert world.rows(Wakeup)[0].evidence[0]["text"].endswith("2025-12-01: 5.7")
    assert model.requests == []


def test_the_signal_counts_the_periods_ahead_and_rounds_as_the_source_does():
    sure, hopeless = pytest.approx(1, abs=0.02), pytest.approx(0, abs=0.02)
    assert signal(RISING, rung(5.7), rung(5.8)) == [sure, hopeless]
    assert signal(RISING, rung(5.8, direction="below")) == [hopeless]
    assert signal(RISING, *(rung(t, period="2026-03-01") for t in (5.9, 6.0))) == [sure, hopeless]


@pytest.mark.parametrize(("level", "direction"), [(4.25, "above"), (-4.25, "below")])
def test_the_signal_rounds_halves_away_from_zero(level, direction):
    market = rung(4.2 if level > 0 else -4.2, direction=direction)
    assert signal(monthly([level] * 48), market) == [pytest.approx(1, abs=0.02)]


@pytest.mark.parametrize(("measure", "figure"), [("percent", 1.0), ("yearly", 12.7)])
def test_the_signal_reads_the_markets_measure_and_bridges_no_gap(measure, figure):
    history = monthly([100 * 1.01**n for n in range(60)])
    del history[date(2025, 10, 1)]
    low, high = signal(history, *(rung(t, measure=measure) for t in (figure - 0.05, figure)))
    assert low > 0.98 and high < 0.02


def test_the_signal_expects_a_spike_in_noise_to_be_given_back():
    noise = random.Random(1)
    history = monthly(list(accumulate([*(noise.gauss(100, 20) for _ in range(59)), 180])))
    usual, again = signal(history, *(rung(t, measure="change") for t in (110, 170)))
    assert 0.3 < usual < 0.7 and again < 0.05


def test_the_signal_passes_on_a_missing_short_stale_or_published_series():
    assert signal({}, rung(5.7)) == signal(monthly([5.7] * 25), rung(5.7)) == []
    assert signal(RISING, rung(5.7, period="2026-06-01"), now=START + timedelta(days=90)) == []
    assert signal(RISING, rung(5.6, period="2025-12-01")) == []


@pytest.mark.slow
def test_an_algorithm_in_the_authors_package_trades_in_a_replay(user, model, tmp_path):
    (tmp_path / "site/theirs").mkdir(parents=True)
    (tmp_path / "site/theirs/rules.py").write_text(code(wants="return 'rain' in market.question"))
    sys.path.append(str(tmp_path / "site"))
    user.configure(model.entry()).mandate("mine", OWN.format("theirs.rules:Mine"))
    user.run("replay", user.tape([sighting(x, outcome="YES") for x in ("rain", "snow")]))
    bets = user.export("bets")
    assert [(b["market"], b["model"]) for b in bets if b["strategy"] == "mine"] == [("rain", "")]
    (row,) = user.board().values()
    assert (row["bets"], row["forecasts"]) == (len(bets) - 1, 2)


def test_the_manuals_example_trades(world, model):
    manual = (ROOT / "docs/algorithms.md").read_text()
    world.user.write("strategies/longshots.py", re.findall(r"```python\n(.*?)```", manual, re.S)[0])
    world.user.mandate("longshots", re.findall(r"```markdown\n(.*?)```", manual, re.S)[0])
    world.configure(model.entry()).offer("a comet", price=0.12)
    world.offer("rain")
    world.wake("longshots")
    assert [(bet.market, bet.side) for bet in world.rows(Bet)] == [("a comet", "NO")]


@pytest.mark.parametrize(
    ("forecast", "error"),
    [
        ("return 1 / 0", r"ZeroDivisionError.*mine\.py:6"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return None", "a dict by market id"),
        ("return {'snow': 0.9}", "not one of its markets"),
        *((f"return {{'rain': {x}}}", "from 0 to 1") for x in (65, True, "float('nan')", "'0.9'")),
    ],
)
@pytest.mark.parametrize("database_url", [None])
def test_a_fault_costs_that_wakeup_alone(world, model, forecast, error):
    world.user.mandate("general")
    own(world.user, forecast)
    world.configure(model.entry()).offer("rain")
    result = world.wake("mine")
    assert result.status == "failed" and re.search(error, result.error)
    assert world.rows(Bet) == []
    assert world.wake().status == "forecast"


@pytest.mark.parametrize("database_url", [None])
def test_a_fault_in_choosing_costs_that_market_alone(world, model):
    own(world.user, wants="return {'rain': True}[market.id]")
    world.configure(model.entry()).offer("rain", "snow")
    assert world.wake("mine").forecasts == 1


@pytest.mark.parametrize(
    ("reference", "source", "message"),
    [
        ("mine", "", "package.module:Name"),
        ("absent:Mine", "", "Install it"),
        ("mine:Mine", "def (", "SyntaxError"),
        ("mine:Mine", "class Mine: ...", "subclass"),
        ("mine:Mine", code().replace("def wants", "def want"), "abstract"),
    ],
)
def test_an_algorithm_that_cannot_be_loaded_is_named_with_its_line(
    user, reference, source, message
):
    user.write("strategies/mine.py", source)
    with pytest.raises(InputError, match=rf"mine\.md:2: .*{message}"):
        read_mandate(user.mandate("mine", OWN.format(reference)))


def test_loading_again_picks_up_edited_code(user):
    situation = Situation(START, [])
    assert read_mandate(own(user, "return 'old'")).algorithm.forecast(situation) == "old"
    assert read_mandate(own(user, "return 'newer'")).algorithm.forecast(situation) == "newer"
