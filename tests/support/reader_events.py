"""The figures of events, from the exports and the method page alone."""

import json
from datetime import datetime
from itertools import product
from math import log
from statistics import fmean

when = datetime.fromisoformat


def scored(export, markets):
    spoilt = {row["event"]: row["conflict"] for row in export("events") if row["conflict"]}
    excluded = {(x["market"], x["wakeup"], x["model"]) for x in export("exclusions")}
    rows = [
        row
        for row in export("event-answers")
        if excluded.isdisjoint(
            product(json.loads(row["markets"]), [row["wakeup"]], [row["model"], ""])
        )
    ]
    for row in rows:
        row["conflict"] = spoilt.get(row["event"])
        legs = [markets[name] for name in json.loads(row["markets"])]
        known = all(x["outcome"] in ("YES", "NO") and x["status"] == "paid" for x in legs)
        if known and row["event"] not in spoilt and row["on_panel"] == "false":
            times = [when(leg["decided_at"]) for leg in legs]
            if when(row["time"]) < min(times):
                row |= {"end": max(times), "won": [leg["outcome"] == "YES" for leg in legs]}
    kept = [row for row in rows if "end" in row]
    for row in kept:
        series = [x for x in kept if (x["strategy"], x["event"]) == (row["strategy"], row["event"])]
        made, times = when(row["time"]), [when(x["time"]) for x in series]
        end = max(x["end"] for x in series)
        stood = min([t for t in times if t > made], default=end) - made
        row["weight"] = stood / (end - min(times)) / times.count(made)
    return rows


def said(row):
    pairs = zip(json.loads(row["probabilities"]), json.loads(row["prices"]), strict=True)
    return [price if own is None else own for own, price in pairs]


def brier(row, probabilities):
    total = sum((p - won) ** 2 for p, won in zip(probabilities, row["won"], strict=True))
    return total if row["form"] == "choice" else total / len(probabilities)


def log_loss(row):
    chance = said(row)[row["won"].index(True)] if any(row["won"]) else 1 - sum(said(row))
    return -log(max(chance, 0.001))


def mean(rows, score):
    return fmean(map(score, rows), [row["weight"] for row in rows]) if rows else None


def figures(rows, model=None):
    rows = [row for row in rows if model in (None, row["model"])]
    moved = {(x["wakeup"], x["event"]): float(x["moved"]) for x in rows if x["moved"]}
    mended = [x for x in moved.values() if x > 1e-9]
    found = {"event_answers": len(moved), "mended_answers": len(mended)}
    found["mended_by"] = fmean(mended) if mended else None
    for form in ("ladder", "choice"):
        own = [row for row in rows if row["form"] == form and "weight" in row]
        found[f"{form}s"] = len(own)
        found[f"{form}_brier"] = mean(own, lambda x: brier(x, said(x)))
        found[f"market_{form}_brier"] = mean(own, lambda x: brier(x, json.loads(x["prices"])))
    return found | {"choice_log_loss": mean(own, log_loss)}


def conflicts(rows):
    spoilt = {(row["event"], row["conflict"]) for row in rows if row["conflict"]}
    return [{"event": event, "reason": reason} for event, reason in sorted(spoilt)]


def with_prices(references, rows):
    priced = {name: figures(rows)[f"market_{name}"] for name in ("choice_brier", "ladder_brier")}
    return [x | (priced if x["name"] == "market" else dict.fromkeys(priced)) for x in references]
