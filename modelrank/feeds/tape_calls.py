"""Reads the columns of a replay's CSV file that record what models were shown and answered.

The rows with the same `wakeup` are one model call, made in one turn of a strategy. A row with a
`panel` is not part of that call. It is an answer to the same question that was asked for to compare
the models, and is scored but never traded.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from modelrank.feeds import parsing
from modelrank.feeds.records import Evidence, Listing, RecordedCall
from modelrank.feeds.table import Row, column_name

COLUMNS = (
    *("model", "probability", "strategy", "cost_usd", "wakeup", "call_status"),
    *("retried", "panel", "markets_asked"),
)
MAX_NAME_CHARS = 200
MAX_ASKED = 10_000
LIVE = "live"
CAUGHT_UP = "caught_up"


def read_name(text: str) -> str:
    if len(text) > MAX_NAME_CHARS or not text.isprintable():
        raise ValueError(f"must be one line of at most {MAX_NAME_CHARS} characters.")
    return parsing.composed(text)


def evidence_cell(items: Evidence) -> str:
    return "\n".join(json.dumps(item, ensure_ascii=False) for item in items)


def evidence_in(row: Row) -> Evidence:
    """Returns the items of evidence in a row's `evidence` cell.

    If every line is a JSON object, as `evidence_cell` writes them, each line is an item. Any other
    text is a single item.
    """
    text = row.given("evidence")
    with suppress(ValueError, RecursionError):
        items = [json.loads(line) for line in text.split("\n") if line.strip()]
        if all(isinstance(item, dict) for item in items):
            return items
    return [{"text": text}]


def recorded_cells(row: Row) -> tuple[str, float | None, float | None]:
    """Returns the status, the probability and the cost of the call that a row records."""
    cost = row.number("cost_usd", required=False)
    if cost is not None and not 0 <= cost <= 1000:
        row.complain(f"cost_usd {cost:g} is not between 0 and 1000 dollars.")
    answer = row.given("probability").lower()
    if answer == "hold":
        return "hold", None, cost
    if answer:
        return "ok", row.read("probability", parsing.probability), cost
    # A failed call that was billed got a reply, so it counts towards spend.
    status = row.given("call_status").lower() or ("invalid" if cost else "error")
    if status not in ("invalid", "error"):
        row.complain("call_status must be invalid or error where the probability is empty.")
    return status, None, cost


def calls_in(seen: Sequence[tuple[Row, Listing]]) -> list[RecordedCall]:
    # Rows with the same `wakeup` id make one call, keyed by (id, ""). Rows marked `panel` are extra
    # answers to the same question, so they make one call per model, keyed by (id, model).
    calls: dict[tuple[str, str], RecordedCall] = {}
    retried: dict[str, list[tuple[Row, RecordedCall]]] = defaultdict(list)
    on_panel: dict[tuple[str, str], Row] = {}
    named = {parsing.composed(row.text("wakeup")) for row, _ in seen}
    for row, listing in seen:
        # In a row with a forecast, a word such as "null" is the model's name, not an empty cell.
        is_named = bool(row.text("model") and row.given("probability"))
        if not (model := row.read("model", read_name, required=is_named)):
            continue
        if len(model) > 100:
            row.complain("model must be at most 100 characters.")
        status, probability, cost = recorded_cells(row)
        strategy = row.read("strategy", read_name, required=False) or model
        wakeup = row.read("wakeup", read_name, required=False)
        panel = row.read("panel", _panel, required=False)
        if not wakeup:
            wakeup = f"panel-{listing.id}" if panel else f"{strategy}-{len(calls) + 1}"
            while wakeup in named:
                wakeup += "+"
        this = RecordedCall(wakeup, listing.time, model, strategy, status, cost, panel=panel)
        if row.read("retried", parsing.truth, required=False):
            retried[wakeup].append((row, this))
            continue
        if panel:
            this.markets_asked = row.read("markets_asked", _count, required=False) or 0
            if (first := on_panel.setdefault((listing.id, model), row)) is not row:
                row.complain(f"{model} is on this market's panel on line {first.line}. Keep one.")
        whole = calls.setdefault((wakeup, model if panel else ""), this)
        _join(row, whole, this, listing, probability)
    for wakeup, earlier in retried.items():
        for row, call in earlier:
            if call.status in ("ok", "hold") or (wakeup, "") not in calls:
                row.complain("retried is for a failed call that another of its wakeup follows.")
            else:
                calls[wakeup, ""].retried.append(call)
    return list(calls.values())


def _panel(text: str) -> str | None:
    word = column_name(text)
    if word in parsing.TRUTHS:
        return LIVE if parsing.TRUTHS[word] else None
    if word not in (LIVE, CAUGHT_UP):
        raise ValueError(f'"{text:.40}" is not {LIVE}, {CAUGHT_UP} or empty.')
    return word


def _count(text: str) -> int:
    number = parsing.number(text)
    if not (1 <= number <= MAX_ASKED and number == int(number)):
        raise ValueError(f"must be a whole number from 1 to {MAX_ASKED:,}.")
    return int(number)


def _join(
    row: Row, call: RecordedCall, part: RecordedCall, listing: Listing, probability: float | None
) -> None:
    """Merges `part`, the call as one row gives it, into `call`, and notes any disagreement."""
    shared = f'wakeup "{call.wakeup}" is one call'
    if (call.time, call.model, call.strategy) != (part.time, part.model, part.strategy):
        row.complain(f"{shared}, so its rows need the same time, model and strategy.")
    if call.cost_usd and part.cost_usd and call.cost_usd != part.cost_usd:
        row.complain(f"{shared}. Give its whole cost_usd once, or the same on each row.")
    if call.probabilities.get(listing.id, probability) != probability:
        row.complain(f'{shared}, and has another probability for "{listing.id}". Keep one.')
    if part.cost_usd or call.cost_usd is None:
        call.cost_usd = part.cost_usd
    if all(listing.id != other.id for other in call.listings):
        call.listings.append(listing)
    call.evidence += [item for item in evidence_in(row) if item not in call.evidence]
    if probability is not None:
        call.status, call.probabilities[listing.id] = "ok", probability
