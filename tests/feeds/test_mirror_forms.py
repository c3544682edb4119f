"""Which sets of markets are choices, which are ladders, and which stay plain groups."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from modelrank.feeds.mirrors import Kalshi
from modelrank.feeds.mirrors.kalshi import memberships
from modelrank.feeds.mirrors.manifold import ManifoldAnswers
from modelrank.ledger.database import Ledger
from modelrank.ledger.market_events import load_events
from tests.support.home import real_data

RENAMED = {"No change": "Fed maintains rate"}  # between the snapshot and the outcome


def form_of(members):
    first = next(iter(members.values()), None)
    return first and ("exhaustive" if first.one_of else first.form)


def strike(kind, floor=None, cap=None, **more):
    return {"strike_type": kind, "floor_strike": floor, "cap_strike": cap, **more}


def buckets(*edges):
    between = [strike("between", *pair) for pair in zip(edges[1:-1:2], edges[2::2], strict=True)]
    return [strike("greater", edges[-1]), *between, strike("less", cap=edges[0])]


def spread(team, points):
    return strike("greater", points, yes_sub_title=f"{team} wins by over {points}")


@pytest.mark.parametrize(
    ("exclusive", "markets", "form"),
    [
        (True, buckets(84, 84, 85, 86, 87, 87), "exhaustive"),
        (None, buckets(5, 5.01, 10, 10.01, 15, 15), "exhaustive"),
        (True, buckets(84, 84, 85, 88, 89, 89), "choice"),
        (True, buckets(84, 84, 85, 86, 87, 87)[1:], "choice"),
        (None, buckets(84, 84, 86, 85, 87, 87), None),
        (False, buckets(84, 84, 85, 86, 87, 87), "plain"),
        (True, [strike("custom"), strike("custom")], "choice"),
        (False, [strike("custom"), strike("custom")], "plain"),
        (False, [strike("greater", 1), strike("greater_or_equal", 2)], "ladder"),
        (False, [strike("less", cap=0), strike("less", cap=2)], "ladder"),
        (False, [strike("greater", 1), strike("less", cap=2)], "plain"),
        (False, [strike("greater", 1), strike("greater", 1)], "plain"),
        (False, [strike("greater", 1), strike("greater")], "plain"),
        (False, [spread("Leeds", 1.5), spread("Leeds", 2.5)], "ladder"),
        (False, [spread("Leeds", 1.5), spread("York", 2.5)], "plain"),
        (False, [strike("greater", n, custom_strike={"team": n}) for n in (1, 2)], "plain"),
        (True, [strike("custom")], None),
        (False, [strike("greater", 1), strike("greater", "high")], None),
    ],
)
def test_kalshis_form(exclusive, markets, form):
    markets = [market | {"ticker": f"T{n}"} for n, market in enumerate(markets)]
    assert form_of(memberships({"mutually_exclusive": exclusive, "markets": markets}, "")) == form


def day(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("kind", "texts", "thresholds"),
    [
        ("MULTI_NUMERIC", ["Above $1,500", "Above $2.5"], [1500, 2.5]),
        ("MULTI_NUMERIC", ["Under -1%", "under 2%"], [-1, 2]),
        ("MULTI_NUMERIC", ["Above 500K", "Above 1M"], None),
        ("MULTI_NUMERIC", ["Above 5", "Below 9"], None),
        ("MULTI_NUMERIC", ["Above 5", "Above 5.0"], None),
        ("MULTI_NUMERIC", ["Above 5", "Plenty"], None),
        ("MULTIPLE_CHOICE", ["Above 5", "Above 9"], None),
        ("DATE", ["Before 2027", "Before March 2026"], [day(2027, 1, 1), day(2026, 3, 1)]),
        ("DATE", ["Before May 4, 2026", "Before Jun 2026"], [day(2026, 5, 4), day(2026, 6, 1)]),
        ("DATE", ["Before May", "Before June"], None),
    ],
)
def test_manifolds_thresholds(kind, texts, thresholds):
    market = {"id": "m", "question": "Q?", "outcomeType": kind, "isResolved": False}
    answers = [{"id": f"a{n}", "text": text} for n, text in enumerate(texts)]
    read = ManifoldAnswers.model_validate(
        market | {"shouldAnswersSumToOne": False, "answers": answers}
    )
    members = read.memberships()
    assert form_of(members) == ("ladder" if thresholds else "plain")
    assert [x.threshold for x in members.values()] == (thresholds or [None, None])


def test_manifolds_recorded_markets():
    replies = json.loads(real_data("replies/manifold/multi_2026-08.json").read_text("utf-8"))
    ranges = ManifoldAnswers.model_validate(replies["market_multi_numeric"])
    assert form_of(ranges.memberships()) == "exhaustive"
    independent = ManifoldAnswers.model_validate(replies["market_independent"])
    assert form_of(independent.memberships()) == "plain"
    verdicts = map(independent.verdict, independent.answers)
    assert [x and x.outcome for x in verdicts] == ["YES", None, None, "YES"]


def tape_rows(event):
    """A recorded event, as the mirror reads it. The prices of 2025 were in whole cents."""
    members = memberships({"markets": list(event["market_info"].values())}, event["title"])
    for name, market in event["market_info"].items():
        book = {f"yes_{side}_dollars": market[f"yes_{side}"] / 100 for side in ("bid", "ask")}
        seen = Kalshi.read(market | book, datetime.fromisoformat(event["snapshot_time"]))
        row = {
            "id": seen.id,
            "question": seen.question,
            "background": seen.description,
            "group": event["event_ticker"],
            "time": event["snapshot_time"],
            "price": seen.price or market["last_price"] / 100,
            "closes_at": event["close_time"],
            "outcome": "YES" if event["market_outcome"][RENAMED.get(name, name)] else "NO",
        }
        if (leg := members.get(seen.id)) and leg.form != "plain":
            row |= {"form": leg.form, "label": leg.label, "event_title": leg.title}
            row |= {"threshold": leg.threshold, "direction": leg.direction}
            row |= {"exhaustive": bool(leg.one_of)}
        yield row


@pytest.mark.slow
def test_a_hundred_real_events_are_classed_replayed_and_settled(user, model):
    """The record lacks `mutually_exclusive`, so only their strikes can class them."""
    lines = real_data("prophet-arena/events.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for line in lines for row in tape_rows(json.loads(line))]
    user.configure(model.entry(), budget={"usd_per_day": 1000}).run("replay", user.tape(rows))

    with Ledger(user.home.ledger_url) as ledger, ledger.read() as session:
        stored = list(load_events(session))
    assert all(x.stands and not x.conflict for x in stored)
    forms = {x.event.id: (x.event.form, x.event.exhaustive) for x in stored}
    assert Counter(forms.values()) == {("ladder", False): 14, ("choice", True): 3}
    assert {name for name, (form, _) in forms.items() if form == "choice"} == {
        "KXINX-25JUN20H1600",
        "KXINX-25JUN23H1600",
        "KXNYCFINALMARGIN-25",
    }
    assert len({row["group"] for row in rows} - forms.keys()) == 83
    markets = user.run("markets", "list", "--json", "--limit", 0).json
    assert Counter(x["status"] for x in markets) == {"paid": 991}
    assert user.board()["small"]["choices"] == 3
    user.run("audit")
