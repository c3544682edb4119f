"""Reads a tape: a CSV file with one row for each time that a market's price was recorded."""

from datetime import datetime
from pathlib import Path

from modelrank.config.files import refuse
from modelrank.feeds import parsing, tape_calls, tape_events
from modelrank.feeds.records import PLAIN_VERDICTS, Ending, Listing, MarketVerdict, Tape
from modelrank.feeds.table import Row, read_table
from modelrank.feeds.tape_calls import MAX_NAME_CHARS, read_name

REQUIRED = ("id", "question", "time", "price", "closes_at")
OPTIONAL = ("background", "group", "outcome", "resolved_at", "category", "evidence")
NO_CLOSE = {word.upper() for word in parsing.MISSING}
# These are other names that exchanges' exports give to the columns.
ALIASES = {
    **dict.fromkeys(("resolution", "result"), "outcome"),
    **dict.fromkeys(("date", "timestamp"), "time"),
    **dict.fromkeys(("close_time", "end_date"), "closes_at"),
    "resolution_time": "resolved_at",
    "market_id": "id",
}
_CANCELLED = ("CANCELLED", "CANCELED", "VOID", "VOIDED", "ANNULLED", "AMBIGUOUS", "INVALID")
_WORDS = (
    PLAIN_VERDICTS
    | dict.fromkeys(("TRUE", "Y"), MarketVerdict("YES"))
    | dict.fromkeys(("FALSE", "N"), MarketVerdict("NO"))
    | dict.fromkeys(_CANCELLED, MarketVerdict("CANCEL"))
    | dict.fromkeys(("50-50", "50/50"), MarketVerdict.paying(0.5))
)
_UNDECIDED = ("OPEN", "ACTIVE", "PENDING", "UNRESOLVED", "TBD")
# A last price this near to 0 or 1 all but gives the outcome. A few such markets may end the other
# way, but many suggest that the file has YES and NO swapped.
NEAR_CERTAIN = 0.02
MANY_SURPRISES = 5


def read_tape(path: Path) -> Tape:
    table = read_table(path, REQUIRED, OPTIONAL + tape_calls.COLUMNS + tape_events.COLUMNS, ALIASES)
    if ("model" in table.columns) != ("probability" in table.columns):
        raise refuse(path, None, "recorded forecasts need both a model and a probability column.")
    seen = [(row, listing) for row in table if (listing := _listing(row))]
    seen.sort(key=lambda pair: pair[1].time)
    endings = _endings(seen)
    seen, remarks = tape_events.with_memberships(seen, endings)
    tape = Tape(_sightings(seen), endings, tape_calls.calls_in(seen), remarks)
    tape.marks_panels = "panel" in table.columns
    if not tape.calls:
        tape.evidence = {
            (x.id, x.time): found for row, x in seen if (found := tape_calls.evidence_in(row))
        }
    table.check()
    _check_against_prices(seen, endings)
    if not seen:
        raise refuse(path, None, "has no rows under its header.")
    tape.remarks += [
        *parsing.case_twins("markets", (x.id for x in tape.listings)),
        *parsing.case_twins("groups", (x.group for x in tape.listings if x.group)),
        *parsing.case_twins("models", (x.model for x in tape.calls)),
        *parsing.case_twins(
            "strategies", (x.strategy for x in tape.calls if x.strategy != x.model)
        ),
    ]
    return tape


def read_verdict(text: str) -> MarketVerdict:
    try:
        return _WORDS.get(text.strip().upper()) or MarketVerdict.paying(parsing.probability(text))
    except ValueError:
        raise ValueError(f'"{text:.40}" is not YES, NO, CANCEL or a number from 0 to 1.') from None


def _outcome(row: Row) -> MarketVerdict | None:
    if row.text("outcome").upper() in _UNDECIDED:
        return None
    return row.read("outcome", read_verdict, required=False)


def _check_against_prices(seen: list[tuple[Row, Listing]], endings: dict[str, Ending]) -> None:
    """Refuses a file whose outcomes contradict most of its near-certain last prices.

    That most likely means that the outcome or the price column has YES and NO swapped.
    """
    last = {listing.id: (row, listing.price) for row, listing in seen}
    for certain, unlikely, side in ((0, "YES", "under"), (1, "NO", "over")):
        ended = [
            (row, endings[market].verdict.outcome)
            for market, (row, price) in last.items()
            if market in endings and round(abs(price - certain), 9) < NEAR_CERTAIN
        ]
        surprises = [row for row, outcome in ended if outcome == unlikely]
        if len(surprises) >= MANY_SURPRISES and 2 * len(surprises) > len(ended):
            row = surprises[0]
            message = (
                f"{len(surprises):,} of the {len(ended):,} markets whose last price is {side} "
                f"{abs(certain - NEAR_CERTAIN):.0%} would be paid {unlikely}. Most likely "
                f'"{row.heading("outcome")}" names the side that was priced, or '
                f'"{row.heading("price")}" is the price of NO. Give how each market ended, and the '
                "price of YES."
            )
            raise refuse(row.table.path, row.line, message)


def _listing(row: Row) -> Listing | None:
    known = len(row.table.problems)
    market = row.read("id", read_name)
    question = row.read("question", str)
    time = row.time("time")
    price = row.read("price", parsing.probability)
    # A market that never closes must say so with a word such as "NA". An empty cell is refused,
    # since it is more often a slip.
    never = row.text("closes_at").upper() in NO_CLOSE
    closes_at = None if never else row.time("closes_at")
    group = row.read("group", read_name, required=False)
    if market and question and time and price is not None and known == len(row.table.problems):
        category = " ".join(row.given("category").lower().split())[:MAX_NAME_CHARS] or None
        about = row.given("background"), group
        return Listing(market, question, time, price, closes_at, *about, category=category)
    # The row is unusable, but its other cells are still read so that all faults are reported at
    # once.
    _outcome(row)
    row.time("resolved_at", required=False)
    tape_calls.recorded_cells(row)
    return None


def _sightings(seen: list[tuple[Row, Listing]]) -> list[Listing]:
    """Returns one listing for each market and instant, which is the first in the file.

    A second price for the same instant is noted as a problem, unless the file holds recorded
    forecasts, each of which may have been made at its own price.
    """
    first: dict[tuple[str, datetime], tuple[Row, Listing]] = {}
    for row, listing in seen:
        earlier_row, earlier = first.setdefault((listing.id, listing.time), (row, listing))
        if earlier.price != listing.price and "model" not in row.table.columns:
            row.complain(
                f'"{listing.id}" has another price at the same time on line {earlier_row.line}. '
                "Keep one."
            )
    return [listing for _, listing in first.values()]


def _endings(seen: list[tuple[Row, Listing]]) -> dict[str, Ending]:
    verdicts: dict[str, tuple[Row, MarketVerdict]] = {}
    stated: dict[str, tuple[Row, datetime]] = {}
    closes = {listing.id: listing.closes_at for _, listing in seen}
    for row, listing in seen:
        if verdict := _outcome(row):
            first, earlier = verdicts.setdefault(listing.id, (row, verdict))
            if earlier != verdict:
                name = row.heading("outcome")
                row.complain(f"{name} differs from line {first.line}. A market has one outcome.")
        if time := row.time("resolved_at", required=False):
            first, earlier_time = stated.setdefault(listing.id, (row, time))
            if earlier_time != time:
                name = row.heading("resolved_at")
                row.complain(f"{name} differs from line {first.line}. Keep one.")
    endings = {}
    for market, (row, verdict) in verdicts.items():
        if known_at := stated[market][1] if market in stated else closes[market]:
            endings[market] = Ending(verdict, known_at, known_at)
        else:
            row.complain("has an outcome but no closes_at. Add resolved_at.")
    return endings
