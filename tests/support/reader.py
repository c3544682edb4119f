"""The board as a reader would work it out, from the CSV exports and the method page alone.

It imports nothing from the product, and follows the page's order and words.
"""

import json
from collections import defaultdict
from datetime import datetime
from hashlib import sha256
from itertools import permutations
from math import log, sqrt
from statistics import fmean

import numpy as np

from tests.support import reader_events as events
from tests.support import reader_verdicts as verdicts

COUNTED = ("bets", "forecasts", "calls", "wakeups", "answers")
SCORED = {"forecasts": "forecasts", "bets": "bets", "answers": "panel_answers"}
TABLES = (*COUNTED, "markets", "models", "strategies", "windows")
PROFITS = ("resolved", "total", "unwind", "liquidation")
SOURCES = {"": "raw", "calibrated_": "calibrated", "market_": "price"}
W = np.random.default_rng(1).standard_exponential((512, 2000))
when = datetime.fromisoformat


def decided(market):
    automatic = market["outcome"] in ("YES", "NO") and market["manual"] == "false"
    return market["status"] == "paid" or (market["status"] == "proposed" and automatic)


def yes_or_no(market):
    return decided(market) and market["outcome"] in ("YES", "NO")


def profit(bets, v):
    return sum(
        float(b["shares"]) * (v if b["side"] == "YES" else 1 - v) - float(b["stake"]) for b in bets
    )


def shares(bets, side):
    return sum(float(b["shares"]) for b in bets if b["side"] == side)


def sold(bets, market):
    p, liquidity = float(market["price"]), float(market["liquidity"])
    y, n = liquidity * sqrt((1 - p) / p), liquidity * sqrt(p / (1 - p))
    yes, no = shares(bets, "YES"), shares(bets, "NO")
    size, other = abs(yes - no), n if yes > no else y
    sale = (y + n + size - sqrt((y + n + size) ** 2 - 4 * other * size)) / 2
    return min(yes, no) + sale - sum(float(b["stake"]) for b in bets)


def profits(bets, market):
    if not decided(market):
        stakes, sale = sum(float(b["stake"]) for b in bets), sold(bets, market)
        at_risk = max(0, stakes - min(shares(bets, "YES"), shares(bets, "NO")))
        return 0, profit(bets, float(market["price"])), sale, sale, at_risk
    v = {"YES": 1, "NO": 0, "MKT": market["resolution_probability"]}.get(market["outcome"])
    won = 0 if v is None else profit(bets, float(v))
    return won, won, won, won if market["status"] == "paid" else sold(bets, market), 0


def scores(forecast, o):
    found = {}
    for prefix, column in SOURCES.items():
        q = float(forecast[column])
        found[f"{prefix}brier"] = (q - o) ** 2
        found[f"{prefix}log_loss"] = -log(min(max(q if o else 1 - q, 0.001), 0.999))
    found["skill"] = found["market_brier"] - found["brier"]
    found["calibrated_skill"] = found["market_brier"] - found["calibrated_brier"]
    return found


def by(rows, *columns):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return groups


def draws(rows, stream, low_and_high=None):
    """`rows` holds group, a and b."""
    slots = [int.from_bytes(sha256(g.encode()).digest()[:7], "big") % 512 for g, _, _ in rows]
    if (k := len(set(slots))) < 2:
        return None
    groups, a, b = zip(*rows, strict=True)
    m, s = sum(a) / sum(b), sum(b) / len(set(groups))
    big_b, big_r = (
        np.bincount(slots, b, 512),
        np.bincount(slots, np.array(a) - m * np.array(b), 512),
    )
    r1, r2, c = -m * s, (1 - m) * s, 1
    if low_and_high:
        r1, r2 = (max(abs(big_r).max(), abs(end - m) * s) for end in low_and_high)
        r1, c = -r1, (k + 1) / (k - 1)
    h1, h2 = np.random.default_rng((1, stream, 1)).standard_gamma(0.5, (2, 2000))
    return m + c * (big_r @ W + h1 * r1 + h2 * r2) / (big_b @ W + (h1 + h2) * s)


def intervals(figures, drawn):
    found = {}
    for name, values in drawn.items():
        if values is not None:
            ordered = sorted(values)
            low, high = min(ordered[49], figures[name]), max(ordered[-50], figures[name])
            found[name] = [max(low, 0) if "log_loss" in name else low, high]
    return found


class Reader:
    def __init__(self, export, min_groups):
        self.tables, self.min_groups = {name: export(name) for name in TABLES}, min_groups
        self.excluded = {name: self.take_excluded(name) for name in SCORED}
        self.markets = {market["id"]: market for market in self.tables["markets"]}
        self.outcomes = {x: m["outcome"] == "YES" for x, m in self.markets.items() if yes_or_no(m)}
        self.asked = {w["id"]: json.loads(w["markets"]) for w in self.tables["wakeups"]}
        self.closes = {row["market"]: row["closes_at"] for row in self.tables["answers"]}
        self.event_answers = events.scored(export, self.markets)
        self.tables["forecasts"] = list(self.weighted())
        self.every_call = self.tables["calls"]
        self.tables["calls"] = [c for c in self.tables["calls"] if c["purpose"] == "fleet"]

    def take_excluded(self, name):
        rows = self.tables[name]
        self.tables[name] = [row for row in rows if not row["excluded"]]
        return [row for row in rows if row["excluded"]]

    def told_of_exclusions(self, inside):
        for reason in ("reworded", "in_play", "drafter"):
            own = {
                SCORED[name]: [x for x in rows if x["excluded"] == reason and inside(x)]
                for name, rows in self.excluded.items()
            }
            if markets := {row["market"] for rows in own.values() for row in rows}:
                sizes = {name: len(rows) for name, rows in own.items()}
                yield {"reason": reason, "markets": len(markets), **sizes}

    def weighted(self):
        for (_, name), series in by(self.tables["forecasts"], "strategy", "market").items():
            if yes_or_no(market := self.markets[name]):
                end = when(market["decided_at"])
                times = [when(f["time"]) for f in series if when(f["time"]) < end]
                for forecast in series:
                    if (made := when(forecast["time"])) < end:
                        stood = min([t for t in times if t > made], default=end) - made
                        yield forecast | {"weight": stood / (end - min(times)) / times.count(made)}

    def board(self, window, all_time, now):
        """`window` is a number, or None for all of them."""
        windows = sorted(self.tables["windows"], key=lambda w: when(w["start"]))
        own = next((w for w in windows if w["id"] == str(window)), None)
        following = own and next(iter(windows[windows.index(own) + 1 :]), None)
        start, end = (w and w["start"] for w in (own, following))
        first = own
        while first and "the prompt" not in (json.loads(first["changed"]) or ["the prompt"]):
            first = windows[windows.index(first) - 1]
        panels_from = first["start"] if first is not own else None
        driven = [s for s in self.tables["strategies"] if s["algorithmic"] == "false"]
        strategies = {s["id"] for s in driven if all_time or s["enabled"] == "true"}
        models = {
            m["model"]: m for m in self.tables["models"] if all_time or m["in_pool"] == "true"
        }

        def inside(row):
            time = when(row.get("position_opened_at", row["time"]))
            since = panels_from or start if "caught_up" in row else start
            return (not since or time >= when(since)) and (not end or time < when(end))

        def counts(row):
            return inside(row) and row["model"] in models and row["strategy"] in strategies

        ran = [wakeup for wakeup in self.tables["wakeups"] if wakeup["model"] and inside(wakeup)]
        kept = {name: list(filter(counts, self.tables[name])) for name in COUNTED}
        billed = [call for call in self.every_call if call["billed"] == "true" and inside(call)]
        rows, value, answers = {}, {}, {}
        for name, model in models.items():
            mine = [[row for row in table if row["model"] == name] for table in kept.values()]
            if model["in_pool"] == "true" or any(mine):
                rows[name] = self.row(model, *mine[:4], len(kept["wakeups"]))
                rows[name] |= self.bill(call for call in billed if call["model"] == name)
                value[name] = list(self.value(mine[0], mine[2], now))
                answers |= {name: mine[4]} if mine[4] else {}
        ranked, leader, race = self.rank(rows, value, now)
        about = self.markets, self.outcomes, now, self.min_groups
        live = {m: [x for x in own if x["caught_up"] != "true"] for m, own in answers.items()}
        live = {name: own for name, own in live.items() if own}
        wholes = list(filter(counts, self.event_answers))
        spends = [row["spend_usd"] for row in ranked if row["spend_usd"] is not None]
        return {
            **self.bill(billed),
            "window": window,
            "window_start": start,
            "window_end": end,
            "window_reason": own and own["reason"],
            "all_time": all_time,
            "active_strategies": sum(s["enabled"] == "true" for s in driven),
            "decisions": sum(call["status"] in ("ok", "hold") for call in kept["calls"]),
            "trades": len(kept["bets"]),
            "spend_usd": sum(spends) if spends else None,
            "min_groups": self.min_groups,
            "leader": leader,
            "models": [row | events.figures(wholes, row["model"]) for row in ranked],
            "references": events.with_prices(self.references(kept["forecasts"]), wholes),
            "conflicts": events.conflicts(wholes),
            "race": race,
            "forecasters": verdicts.forecasters(live, rows, *about),
            **verdicts.pick(answers, rows, *about),
            "skill_per_doubling": 0.001,
            "withheld": None,
            "excluded": list(self.told_of_exclusions(inside)),
            "panels_from": panels_from,
            "left_out": {
                "models": sorted({wakeup["model"] for wakeup in ran} - models.keys()),
                "strategies": sorted({wakeup["strategy"] for wakeup in ran} - strategies),
            },
        }

    def bill(self, calls):
        costs = [{"purpose": call["purpose"], "usd": self.cost(call)} for call in calls]
        counted = [each for each in costs if not np.isnan(each["usd"])]
        parts = {
            name: sum(x["usd"] for x in own) for (name,), own in by(counted, "purpose").items()
        }
        return {
            "bill_usd": sum(parts.values()) if parts else None,
            "bill_by_purpose": parts,
            "uncounted_calls": len(costs) - len(counted),
        }

    def cost(self, call):
        """What a billed call counts as, or NaN."""
        if call["cost_usd"]:
            return float(call["cost_usd"])
        priced = [x for x in self.every_call if x["billed"] == "true" and x["cost_usd"]]
        known = by(priced, "model", "purpose")
        alike = known[call["model"], call["purpose"]] or known[call["model"], "fleet"]
        return fmean(float(x["cost_usd"]) for x in alike) if alike else np.nan

    def row(self, model, bets, forecasts, calls, wakeups, all_wakeups):
        answered = [call for call in calls if call["status"] != "error"]
        billed = [call for call in calls if call["billed"] == "true"]
        spend, stream = sum(map(self.cost, billed)), int(model["id"])
        spend = spend if billed and not np.isnan(spend) else None
        met = [self.markets[row["market"]] for row in bets + forecasts]
        groups = len({m["group"] for m in met if decided(m) and m["outcome"] != "CANCEL"})
        row = {
            "model": model["model"],
            "model_id": stream,
            "local": model["local"] == "true",
            "in_pool": model["in_pool"] == "true",
            "at_list_price": any(call["cost_source"] == "list" for call in billed),
            "cost_is_stated": model["litellm_id"].startswith("service:"),
            "too_early": groups < self.min_groups,
            "resolved_groups": groups,
            "groups_needed": max(0, self.min_groups - groups),
            "bets": len(bets),
            "resolved_bets": sum(decided(self.markets[bet["market"]]) for bet in bets),
            "calls": len(answered),
            "holds": sum(call["status"] == "hold" for call in calls),
            "invalid_calls": sum(call["status"] == "invalid" for call in calls),
            "failed_calls": len(calls) - len(answered),
            "wakeups": len(wakeups),
            "failed_wakeups": sum(wakeup["status"] == "failed" for wakeup in wakeups),
            "die_share": len(wakeups) / all_wakeups if all_wakeups else None,
            "spend_usd": spend,
            "forecasts": len(forecasts),
        }
        drawn = {}
        parts = self.money(bets, spend, stream), self.wins(bets, stream)
        for figures, of_figures in (*parts, self.quality(forecasts, stream)):
            row, drawn = row | figures, drawn | of_figures
        row["intervals"] = intervals(row, drawn)
        return row

    def value(self, bets, calls, now):
        billed = [call for call in calls if call["billed"] == "true"]
        dollars, times, held = defaultdict(float), defaultdict(list), by(bets, "market")
        for call in billed:
            cost = self.cost(call)
            for name in self.asked[call["wakeup"]]:
                dollars[name] += cost / len(self.asked[call["wakeup"]])
                times[name].append(when(call["time"]))
        for bet in bets:
            times[bet["market"]].append(when(bet["position_opened_at"]))
        for name, seen in times.items():
            market, own = self.markets[name], held.get((name,), [])
            close = when(self.closes.get(name) or market["closes_at"] or market["created_at"])
            yield verdicts.Row(
                market=name,
                group=market["group"],
                y=profit(own, self.outcomes.get(name, 0)),
                c=dollars[name],
                p=float(own[0]["price_before"]) if own else 0,
                s=shares(own, "YES") - shares(own, "NO"),
                time=min(seen),
                due=max(close, when(market["decided_at"] or market["created_at"])),
                counts=name in self.outcomes and close <= now,
            )

    def money(self, bets, spend, stream):
        held = [(self.markets[name], own) for (name,), own in by(bets, "market").items()]
        figures, drawn = {"open_exposure": sum(profits(own, m)[4] for m, own in held)}, {}
        for column, name in enumerate(PROFITS):
            used = [(m, own) for m, own in held if name != "resolved" or decided(m)]
            sums = defaultdict(float)
            for market, own in used:
                sums[market["group"]] += profits(own, market)[column]
            ends = [
                sum(pick(profit(own, 0), profit(own, 1)) for _, own in used) / max(len(sums), 1)
                for pick in (min, max)
            ]
            figures[name] = sum(sums.values())
            means = draws([(group, a, 1) for group, a in sums.items()], stream, ends)
            drawn[name] = None if means is None else means * len(sums)
            if name != "liquidation":
                figures[f"{name}_per_usd"] = figures[name] / spend if spend else None
                if spend and means is not None:
                    drawn[f"{name}_per_usd"] = drawn[name] / spend
        return figures, drawn

    def wins(self, bets, stream):
        rows = {"win_rate": [], "favourite_win_rate": []}
        for (_, name), own in by(bets, "strategy", "market").items():
            market, net = self.markets[name], shares(own, "YES") - shares(own, "NO")
            if yes_or_no(market) and abs(net) > 1e-9:
                yes, price = market["outcome"] == "YES", float(own[0]["price_before"])
                favourite = 0.5 if price == 0.5 else float((price > 0.5) == yes)
                rows["win_rate"].append((market["group"], float((net > 0) == yes), 1))
                rows["favourite_win_rate"].append((market["group"], favourite, 1))
        figures = {k: fmean(a for _, a, _ in own) if own else None for k, own in rows.items()}
        figures["decided_holdings"] = len(rows["win_rate"])
        return figures, {name: draws(own, stream) for name, own in rows.items()}

    def quality(self, forecasts, stream):
        figures, drawn = dict.fromkeys(scores(dict.fromkeys(SOURCES.values(), 0.5), 1)), {}
        markets = [self.markets[f["market"]] for f in forecasts]
        weights, groups = [f["weight"] for f in forecasts], [m["group"] for m in markets]
        for name in figures if forecasts else ():
            either = [(scores(f, 0)[name], scores(f, 1)[name]) for f in forecasts]
            real = [pair[m["outcome"] == "YES"] for pair, m in zip(either, markets, strict=True)]
            figures[name] = mean = fmean(real, weights)
            ends = [fmean(list(map(pick, either)), weights) for pick in (min, max)]
            if "log_loss" in name:
                ends = [(end + mean) / 2 for end in ends]
            rows = [(g, w * x, w) for g, w, x in zip(groups, weights, real, strict=True)]
            drawn[name] = draws(rows, stream, None if "brier" in name else ends)
        return figures, drawn

    def references(self, forecasts):
        figures, drawn = self.quality(forecasts, 0)
        found, count = intervals(figures, drawn), len(forecasts)
        market = {"name": "market", "forecasts": count, "skill": 0 if count else None}
        market |= {name: figures[f"market_{name}"] for name in ("brier", "log_loss")}
        coin = market | {"name": "coin flip", "intervals": {}}
        market["intervals"] = {k: found[f"market_{k}"] for k in ("brier", "log_loss") if found}
        if count:
            coin |= {"brier": 0.25, "log_loss": log(2), "skill": market["brier"] - 0.25}
        if found:
            coin["intervals"] = {"skill": [end - 0.25 for end in found["market_brier"]]}
        return [market, coin]

    def rank(self, rows, value, now):
        def has_rank(name):
            return rows[name]["resolved_per_usd"] is not None and not rows[name]["cost_is_stated"]

        def order(name):
            ratio = rows[name]["resolved_per_usd"]
            return not has_rank(name), -(ratio or 0), -rows[name]["resolved"], name

        def in_profit(name):
            return rows[name]["resolved"] > 0 and sum(x.y for x in value[name] if x.counts) > 0

        def agrees(a, b):
            return in_profit(a) and rows[a]["resolved_per_usd"] > rows[b]["resolved_per_usd"]

        names = sorted(rows, key=order)
        rated = {name: value[name] for name in names if has_rank(name)}
        ranked = verdicts.judged(rated, self.min_groups)
        leads = {(a, b): verdicts.lead(value[a], value[b]) for a, b in permutations(ranked, 2)}
        above, leader, clear = verdicts.ranks(ranked, leads, self.min_groups, agrees)
        for name, row in rows.items():
            anywhere = [1, len(rated)] if name in rated else [len(rated) + 1, len(rows)]
            row |= {"rank_range": anywhere, "tied_with": []}
            if name in ranked:
                apart = {name}.union(*(pair for pair in above if name in pair))
                row["rank_range"] = verdicts.rank_range(name, ranked, above)
                row["tied_with"] = [other for other in ranked if other not in apart]
        about = leader, clear, now, self.min_groups
        race = verdicts.race(ranked, rated, leads, *about, is_skill=False)
        if race and race["groups"] >= self.min_groups and not in_profit(race["model"]):
            race |= {"edge": None, "days": None}
        return [rows[name] for name in names], leader, race
