"""The method's worked example has the numbers that the product's own functions give."""

from modelrank.agents.calibration import History
from modelrank.agents.sizing import Book, decide
from modelrank.config.settings import Settings
from modelrank.market.amm import Reserves, shares_for
from modelrank.stats.scores import brier
from tests.support.home import ROOT


def test_the_worked_example_is_what_the_default_rules_give():
    settings, price, said, usd = Settings(), 0.5, 0.8, 0.02
    history = History(settings.calibration)
    history.update({f"m{n}": [(said, n < 60)] for n in range(100)})
    calibrated = history.curve.adjust(said)
    cash, pool = settings.strategies.starting_cash, Reserves.at(price, settings.exchange.liquidity)
    side, stake, _ = decide(pool, calibrated, Book(cash, cash), settings.sizing)
    shares = shares_for(pool, side, stake)
    profit, own, market = shares - stake, brier(said, 1), brier(price, 1)

    page = " ".join((ROOT / "docs/method.md").read_text(encoding="utf-8").split())
    expected = [
        f"A strategy with {cash:,.0f} mana",
        f"the calibrated probability is {calibrated:.2f}.",
        f"buys {side}. The sizing rule stakes {stake:.2f} mana. That buys {shares:.2f} shares",
        f"| {shares:.2f} − {stake:.2f} | {profit:.2f} |",
        f"| {profit:.2f} ÷ ${usd} | {profit / usd:,.0f} |",
        f"| (1 − {said:.2f})² | {own:.2f} |",
        f"| (1 − {calibrated:.2f})² | {brier(calibrated, 1):.2f} |",
        f"| (1 − {price:.2f})² | {market:.2f} |",
        f"| {market:.2f} − {own:.2f} | {market - own:.2f} |",
    ]
    assert [text for text in expected if text not in page] == []
