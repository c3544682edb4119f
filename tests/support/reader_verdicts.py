"""The reader's work on ranks and panels. Like `reader`, it imports nothing from the product."""

from collections import defaultdict, namedtuple
from datetime import datetime, timedelta
from itertools import permutations
from math import ceil, comb, inf, log, log2, sqrt
from statistics import NormalDist, fmean

Row = namedtuple("Row", "market group y c p s time due counts")
Lead = namedtuple("Lead", "difference v n")
DAY = timedelta(days=1)
when = datetime.fromisoformat


def lead(a, b=None):
    by_group, by_market, figures, groups = defaultdict(float), defaultdict(float), [], []
    for sign, rows in ((1, a), (-1, b))[: 1 if b is None else 2]:
        rows = [row for row in rows if row.counts]
        size = sum(row.c for row in rows)
        if not size > 0:
            return None
        m = sum(row.y for row in rows) / size
        for row in rows:
            by_group[row.group] += sign * (row.y - m * row.c) / size
            by_market[row.market] += sign * row.s * sqrt(row.p * (1 - row.p)) / size
        figures.append(sign * m)
        groups.append(len({row.group for row in rows}))
    v = max(sum(x**2 for x in sums.values()) for sums in (by_group, by_market))
    return Lead(sum(figures), v, min(groups))


def margin(found, alpha=0.05):
    return sqrt((1 + 30 / found.n) * log((1 + found.n / 30) / alpha**2) * found.v)


def ranks(names, leads, min_groups, agrees=lambda a, b: True):
    """Who is above whom, the leader, and who is clear of whom."""

    def ahead(alpha):
        ready = {pair: x for pair, x in leads.items() if x and x.n >= min_groups and x.v}
        return {p for p, x in ready.items() if x.difference > margin(x, alpha) and agrees(*p)}

    if len(names) < 2:
        return set(), None, set()
    above = ahead(0.05 / comb(len(names), 2))
    for name in names:
        if (over_all := {(name, other) for other in names if other != name}) <= ahead(0.05):
            return above | over_all, name, ahead(0.05)
    return above, None, ahead(0.05)


def judged(rows, min_groups):
    """The names among which a verdict is judged."""
    ready = [name for name, own in rows.items() if (x := lead(own)) and x.n >= min_groups]
    return ready if len(ready) > 1 else list(rows)


def rank_range(name, names, above):
    return [1 + sum(b == name for _, b in above), len(names) - sum(a == name for a, _ in above)]


def wait(found, pair, pool, now, min_groups, is_skill):
    """The edge, and the days to wait."""
    if not all(pair):
        return None, inf
    ages = [max((now - min(row.time for row in rows)) / DAY, 1) for rows in pair]
    age, rows = min(zip(ages, pair, strict=True), key=lambda x: len(x[1]) / x[0])
    if age < 7:
        return None, inf
    k = {2: 14, 3: 17}.get(pool, 19)
    delay = fmean(max((row.due - row.time) / DAY, 0) for row in rows)
    edge, needed = None, 0
    if found and found.n >= max(min_groups, 100 * is_skill):
        counted = age * fmean(row.counts for row in rows)
        edge, delay = max(found.difference, 0.0), age - counted
        needed = k * found.v * counted / edge**2 if edge else inf
    elif is_skill:
        edge, needed = 0.012, k * 0.155**2 / (len(rows) / age) / 0.012**2
    return edge, delay + max(needed, min_groups * age / len({row.group for row in rows})) - age


def race(names, rows, leads, leader, clear, now, min_groups, *, is_skill):
    """`names` are those that are judged, with the front model first."""
    races, rivals = [], [name for name in names[1:] if leader or (names[0], name) not in clear]
    for rival in rivals:
        found, pair = leads[names[0], rival], (rows[names[0]], rows[rival])
        edge, days = None, inf
        if not leader:
            edge, days = wait(found, pair, len(names), now, min_groups, is_skill)
        told = {"model": names[0], "rival": rival, "groups": found.n if found else 0, "edge": edge}
        told |= {"difference": found and found.difference, "margin": found and margin(found)}
        told["days"] = max(ceil(days), 1) if days < inf else None
        told["clear_of_others"] = not leader and len(rivals) == 1 and len(names) > 2
        told["not_compared"] = sorted(rows.keys() - set(names))
        races.append((days, -(told["difference"] or 0), told))
    return max(races, key=lambda x: x[:2])[2] if races else None


def paper(q, p):
    """The profit if YES and if NO. The Kelly stake is found by search, not by formula."""
    if abs(q - p) < 0.03 - 1e-12 or not 0.02 <= p <= 0.98:
        return 0, 0
    chance, cost = (q, p) if q > p else (1 - q, 1 - p)
    y, n = 1000 * sqrt((1 - cost) / cost), 1000 * sqrt(cost / (1 - cost))
    low, high = 0, 500
    for _ in range(60):
        b = (low + high) / 2
        gain = chance * y * n / (n + b) ** 2 / (2500 + y * b / (n + b))
        short_of_belief = (n + b) / (n + b + y * n / (n + b)) < min(chance, 0.999)
        low, high = (b, high) if gain > (1 - chance) / (2500 - b) and short_of_belief else (low, b)
    if b < 1:
        return 0, 0
    return (y * b / (n + b), -b) if q > p else (-b, y * b / (n + b))


def panel_rows(answers, markets, outcomes, now, score, per_usd=False):
    """`outcomes` holds 1 or 0 for each market that is decided YES or NO."""
    rows = []
    for answer in answers:
        market, p, time = markets[answer["market"]], float(answer["price"]), when(answer["time"])
        q, close = float(answer["probability"] or p), when(answer["closes_at"] or answer["time"])
        skills = [(p - o) ** 2 - (q - o) ** 2 for o in (1, 0)]
        yes, no = skills if score == "skill" else paper(q, p)
        y = yes if outcomes.get(market["id"]) else no
        c = float(answer["cost_usd"] or "nan") if per_usd else 1
        due = max(close, when(market["decided_at"] or answer["time"]))
        counts = market["id"] in outcomes and close <= now
        rows.append(Row(market["id"], market["group"], y, c, p, yes - no, time, due, counts))
    return rows


def paired(a, b):
    both = {row.market for row in a} & {row.market for row in b}
    return lead(*([row for row in rows if row.market in both] for rows in (a, b)))


def forecasters(answers, standings, markets, outcomes, now, min_groups):
    """`answers` holds each model's rows, and `standings` its row of the board, by name."""
    rows = {m: panel_rows(own, markets, outcomes, now, "skill") for m, own in answers.items()}
    ready = judged(rows, min_groups)
    leads = {(a, b): paired(rows[a], rows[b]) for a, b in permutations(ready, 2)}
    above, leader, clear = ranks(ready, leads, min_groups)
    models = []
    for name, own in answers.items():
        on_paper = panel_rows(own, markets, outcomes, now, "paper", per_usd=True)
        on_paper, alone = [row for row in on_paper if row.counts], lead(rows[name])
        cost = sum(row.c for row in on_paper)
        cost = cost if on_paper and cost >= 0 else None
        models.append(
            {
                "model": name,
                "model_id": standings[name]["model_id"],
                "cost_is_stated": standings[name]["cost_is_stated"],
                "markets": len(on_paper),
                "groups": alone.n if alone else 0,
                "skill": alone and alone.difference,
                "margin": alone and margin(alone),
                "paper_profit": sum(row.y for row in on_paper),
                "cost_usd": cost,
                "usd_per_market": cost and cost / len(on_paper),
                "waiting": len(own) - len(on_paper),
                "rank_range": rank_range(name, ready if name in ready else rows, above),
            }
        )

    def least_lead(model):
        own = [x.difference for (a, _), x in leads.items() if x and a == model["model"]]
        return model["model"] not in ready, -min(own, default=-inf), *by_skill(model)

    def measured(model):
        return None if model["cost_is_stated"] else model["usd_per_market"]

    models.sort(key=least_lead)
    for place, model in enumerate(models):
        cost, best = measured(model), models[0]
        before = [usd for usd in map(measured, models[:place]) if usd is not None]
        model["on_frontier"] = cost is not None and cost < min(before, default=inf)
        gap = leads.get((best["model"], model["model"]))
        shown = gap and gap.n >= min_groups and cost is not None
        shown = shown and cost < (best["usd_per_market"] or 0)
        model["at_most_behind"] = gap.difference + margin(gap) if shown else None
    names = [model["model"] for model in models if model["model"] in ready]
    told = race(names, rows, leads, leader, clear, now, min_groups, is_skill=True)
    return {"leader": leader, "race": told, "models": models}


def by_skill(model):
    return inf if model["skill"] is None else -model["skill"], model["model"]


def pick(answers, standings, markets, outcomes, now, min_groups):
    """The board's `pick` and `candidates`, at the default skill for a doubling."""
    rows = {m: panel_rows(own, markets, outcomes, now, "skill") for m, own in answers.items()}
    late = {
        m: sum(
            x.get("caught_up") == "true" and row.counts for x, row in zip(own, rows[m], strict=True)
        )
        for m, own in answers.items()
    }
    of_ranks = "waiting", "rank_range", "on_frontier", "at_most_behind"
    models = {
        model["model"]: {key: x for key, x in model.items() if key not in of_ranks}
        | dict.fromkeys(["lead", "lead_margin", "worth", "chance"])
        | {"caught_up_rows": late[model["model"]]}
        for model in forecasters(answers, standings, markets, outcomes, now, min_groups)["models"]
    }
    usd = {m: x["usd_per_market"] for m, x in models.items() if x["usd_per_market"] is not None}
    leads = {(a, b): paired(rows[a], rows[b]) for a, b in permutations(usd, 2)}
    leads = {pair: x for pair, x in leads.items() if x and x.n >= 50}
    admitted = []
    for name in sorted({a for a, _ in leads}, key=lambda m: (-models[m]["groups"], m)):
        if all((name, other) in leads for other in admitted):
            admitted.append(name)
    rest = sorted((x for m, x in models.items() if m not in admitted), key=by_skill)
    if not admitted:
        return {"pick": None, "candidates": rest}

    def against(a, b):
        found = leads[a, b]
        k = 0.02**2 / (0.02**2 + found.v)
        worth = k * found.difference - 0.001 * log2(max(usd[a], 1e-4) / max(usd[b], 1e-4))
        chance = NormalDist().cdf(worth / sqrt(k * found.v)) if found.v else 1 - (worth == 0) / 2
        told = {"lead": found.difference, "lead_margin": margin(found)}
        return models[b] | told | {"worth": worth, "chance": chance}

    admitted.sort(key=lambda m: (usd[m], m))
    best = max(admitted, key=lambda a: min(against(a, b)["worth"] for b in admitted if b != a))
    rivals = sorted((against(best, b) for b in admitted if b != best), key=lambda x: x["chance"])
    told = {
        "model": best,
        "runner_up": rivals[0]["model"],
        "chance": rivals[0]["chance"],
        "usd_per_market": usd[best],
        "caught_up_rows": sum(late[m] for m in admitted),
        "not_compared": sorted(standings.keys() - set(admitted)),
    }
    return {"pick": told, "candidates": [models[best], *rivals, *rest]}
