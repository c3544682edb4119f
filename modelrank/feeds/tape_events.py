"""Reads the columns of a replay's CSV file that join several markets into one question.

That question is an *event*, and its markets are its *legs*. In a *choice*, at most one leg ends
YES. In a *ladder*, each leg is a threshold on the same figure.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from modelrank.feeds.legs import (
    MAX_LABEL_CHARS,
    MAX_LEGS,
    Membership,
    label_key,
    read_threshold,
    rung_label,
)
from modelrank.feeds.parsing import composed, truth, word
from modelrank.feeds.records import Ending, Listing
from modelrank.feeds.table import Row
from modelrank.stats.coherence import out_of_order

COLUMNS = ("form", "label", "threshold", "direction", "exhaustive", "event_title")
_FORMS = {"choice": "choice", "ladder": "ladder"}
_DIRECTIONS = {"above": "above", "below": "below", "after": "above", "before": "below"}
T = TypeVar("T")
Rows = Mapping[str, Sequence[Row]]
"""The rows of one group, by market id, in the order of the file."""


def with_memberships(
    seen: Sequence[tuple[Row, Listing]], endings: Mapping[str, Ending]
) -> tuple[list[tuple[Row, Listing]], list[str]]:
    """Returns `seen` with the markets of each multi-market question marked, and any warnings.

    A cell that describes the question, or one of its markets, needs filling on only one row.
    """
    marks: dict[str, dict[str, Any]] = {}
    remarks: list[str] = []
    all_read = not (seen and seen[0][0].table.problems)
    for group, markets in _formed_groups(seen).items():
        found = _event(group, markets)
        marks |= {market: {"group": group, "membership": x} for market, x in found.items()}
        remarks += _check_outcomes(group, markets, found, endings, all_read=all_read)
        if plain := [market for market, rows in markets.items() if not _is_leg(rows)]:
            line = markets[plain[0]][0].line
            remarks.append(
                f'Warning: "{plain[0]}" on line {line} has no form or label, so it is no leg of '
                f'"{group}".'
            )
        elif len(found) == 1:
            line = markets[next(iter(found))][0].line
            remarks.append(f'Warning: "{group}" on line {line} has only one leg. Check its group.')
    return [(row, replace(x, **marks[x.id]) if x.id in marks else x) for row, x in seen], remarks


def _formed_groups(seen: Sequence[tuple[Row, Listing]]) -> dict[str, Rows]:
    if not seen or "form" not in seen[0][0].table.columns:
        return {}
    by_market: dict[str, list[Row]] = defaultdict(list)
    for row, listing in sorted(seen, key=lambda pair: pair[0].line):
        by_market[listing.id].append(row)
    groups: dict[str, dict[str, list[Row]]] = defaultdict(dict)
    for market, rows in by_market.items():
        if any(row.given("form") for row in rows):
            if not (group := _agreed(rows, "group", composed)):
                rows[0].complain("has a form but no group. Name its event there.")
        else:
            group = next(filter(None, (composed(row.given("group")) for row in rows)), None)
        if group:
            groups[group][market] = rows
    return {
        group: markets
        for group, markets in groups.items()
        if any(row.given("form") for rows in markets.values() for row in rows)
    }


def _is_leg(rows: Sequence[Row]) -> bool:
    return any(row.given(column) for row in rows for column in ("form", "label", "threshold"))


def _event(group: str, markets: Rows) -> dict[str, Membership]:
    legs = {market: rows for market, rows in markets.items() if _is_leg(rows)}
    every = [row for rows in legs.values() for row in rows]
    form: Any = _agreed(every, "form", partial(word, _FORMS, "choice or ladder"))
    if not form:
        return {}
    if len(legs) > MAX_LEGS:
        every[0].complain(f'"{group}" has {len(legs):,} legs. The limit is {MAX_LEGS:,}.')
        return {}
    exhaustive = _agreed(every, "exhaustive", truth)
    one_of = frozenset(legs if exhaustive and form == "choice" else ())
    shared = Membership(form, title=_agreed(every, "event_title", str) or "", one_of=one_of)
    read = _option if form == "choice" else _rung
    members = {}
    for rank, (market, rows) in enumerate(legs.items()):
        if member := read(rows, replace(shared, rank=rank)):
            members[market] = member
    _check_apart(legs, members)
    return members


def _option(rows: Sequence[Row], shared: Membership) -> Membership | None:
    # "NA" can be a label: North America, or Namibia.
    label = _agreed(rows, "label", _label) or rows[0].text("label")
    if not label:
        rows[0].complain("label is empty. Each leg of a choice needs one.")
    return replace(shared, label=label) if label else None


def _rung(rows: Sequence[Row], shared: Membership) -> Membership | None:
    table = rows[0].table
    parse = partial(read_threshold, decimal_comma=table.decimal_comma, day_first=table.day_first)
    found = _agreed(rows, "threshold", parse)
    direction: Any = _agreed(rows, "direction", partial(word, _DIRECTIONS, "above or below"))
    for column in ("threshold", "direction"):
        if not any(row.given(column) for row in rows):
            rows[0].complain(f"{column} is empty. Each rung of a ladder needs one.")
    if found is None or direction is None:
        return None
    threshold, dated = found
    label = _agreed(rows, "label", _label) or rung_label(threshold, direction, dated=dated)
    return replace(shared, label=label, threshold=threshold, direction=direction, dated=dated)


def _check_apart(legs: Rows, members: Mapping[str, Membership]) -> None:
    """Notes a problem if two markets share a label or threshold, or mix numbers and dates."""
    lines: dict[Hashable, int] = {}
    dated = next((member.dated for member in members.values()), False)
    for market, member in members.items():
        row = legs[market][0]
        same_label = lines.setdefault(label_key(member.label), row.line)
        same_rung = lines.setdefault((member.threshold, member.direction), row.line)
        if member.direction and same_rung != row.line:
            row.complain(f"has the same threshold and direction as line {same_rung}. Keep one.")
        elif same_label != row.line:
            row.complain(
                f'label "{member.label}" is also on line {same_label}. Use it for one leg.'
            )
        elif member.dated != dated:
            first = min(lines.values())
            row.complain(f"threshold and that on line {first} must both be numbers, or dates.")


def _check_outcomes(
    group: str,
    markets: Rows,
    members: Mapping[str, Membership],
    endings: Mapping[str, Ending],
    *,
    all_read: bool,
) -> list[str]:
    """Checks that an event's outcomes are possible together, and returns any warnings.

    Two winners among exclusive options are noted as a problem. So is no winner where one is
    required, but only if `all_read`, since otherwise the winner may be on a row that was refused.
    """
    ended = {market: endings[market].verdict.outcome for market in members if market in endings}
    settled = {market: x == "YES" for market, x in ended.items() if x in ("YES", "NO")}
    legs = [members[market] for market in settled]
    if any(leg.form == "ladder" for leg in legs):
        rungs = [(leg.threshold or 0.0, leg.direction or "") for leg in legs]
        if out_of_order([float(won) for won in settled.values()], rungs):
            return [f'Warning: "{group}" settles out of order, and is not scored as a ladder.']
        return []
    winners = [_outcome_row(markets[market]) for market, won in settled.items() if won]
    for row in winners[1:]:
        row.complain(f'is YES, as is line {winners[0].line}. The choice "{group}" can have one.')
    if all_read and legs and not winners and legs[0].one_of == settled.keys():
        row = _outcome_row(markets[next(iter(settled))])
        row.complain(f'the choice "{group}" is exhaustive, but all its legs are NO.')
    return []


def _outcome_row(rows: Sequence[Row]) -> Row:
    return next(row for row in rows if row.given("outcome"))


def _agreed(rows: Sequence[Row], column: str, parse: Callable[[str], T]) -> T | None:
    """Returns the value that these rows give in `column`, and notes a problem if they differ."""
    first: tuple[int, T] | None = None
    for row in rows:
        if (value := row.read(column, parse, required=False)) is None:
            continue
        first = first or (row.line, value)
        if value != first[1]:
            row.complain(f"{column} differs from line {first[0]}. Keep one.")
    return first[1] if first else None


def _label(text: str) -> str:
    if len(text) > MAX_LABEL_CHARS:
        raise ValueError(f"must be at most {MAX_LABEL_CHARS} characters.")
    return " ".join(composed(text).split())
