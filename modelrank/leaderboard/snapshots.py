"""Stores *snapshots*: dated copies of the leaderboard, which pages show without scanning bets."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlmodel import Session, col, func, select

from modelrank.config.settings import Settings
from modelrank.leaderboard.answers import TABLES
from modelrank.leaderboard.board import Board, build_board, scope_of, span_of
from modelrank.leaderboard.detail import Json, detail_of
from modelrank.leaderboard.hindsight import dates_in_force
from modelrank.leaderboard.loading import load
from modelrank.ledger import clean_dates, pool, seal, windows
from modelrank.ledger import tables as t
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.ledger.tables.snapshots import StoredSnapshot
from modelrank.ledger.tables.venues import Receipt

# The format of a snapshot's time in its URL. It has no colons, so it can name a file on any system.
ADDRESS = "%Y-%m-%dT%H%M%SZ"
_NEWEST_FIRST = col(StoredSnapshot.time).desc()
_LATEST = select(StoredSnapshot).order_by(_NEWEST_FIRST).limit(1)
_BOARD = TypeAdapter(Board)
# The value of each field of a board in a snapshot that was stored before the field existed.
_ADDED_SINCE: Json = {
    "race": None,
    "forecasters": {"leader": None, "race": None, "models": []},
    "left_out": {"models": [], "strategies": []},
    "conflicts": [],
    "pick": None,
    "skill_per_doubling": None,
    "withheld": None,
    "excluded": [],
    "panels_from": None,
}


@dataclass(frozen=True)
class Snapshot:
    """The leaderboard at one time. `boards` and `detail` have the keys "window" and "all_time".

    Only the latest snapshot keeps its detail, which `detail.detail_of` describes. `head` is the
    latest hash in the chain that shows whether the ledger's rows were changed. `mark` is a digest
    of the rows and settings, which tells whether the snapshot is still up to date.
    """

    time: datetime
    head: str | None
    mark: str
    boards: dict[str, Board]
    detail: dict[str, Json] | None

    @property
    def address(self) -> str:
        return address_of(self.time)


class SnapshotListing(NamedTuple):
    address: str
    time: datetime
    head: str | None
    window: int | None
    window_end: datetime | None


def address_of(time: datetime) -> str:
    return time.astimezone(UTC).strftime(ADDRESS)


def take(
    session: Session,
    settings: Settings,
    now: datetime,
    head: str | None = None,
    window: int | None = None,
) -> Snapshot:
    """Returns the leaderboard as it stands now, without storing it.

    It holds the board of all time, and that of one `window`, which is a period under one set of
    rules and by default the current one.
    """
    facts = load(session, settings.pool)
    boards = {}
    detail = {}
    for name, number, all_time in (("window", window, False), ("all_time", None, True)):
        scope = scope_of(session, settings, now, window=number, all_time=all_time, facts=facts)
        boards[name] = build_board(scope)
        detail[name] = detail_of(scope)
    # Adding the window's number keeps a board of another period from passing as the current one.
    state = mark(session, settings, now) + (f"/{window}" if window else "")
    return Snapshot(now.replace(microsecond=0), head, state, boards, detail)


def refresh(
    ledger: Ledger,
    settings: Settings,
    now: datetime,
    head: str | None = None,
    window: int | None = None,
) -> Snapshot:
    """Takes a snapshot and stores it as the latest. Other writers wait only while it is stored."""
    with ledger.read() as session:
        taken = take(session, settings, now, head, window)
    boards = _pack({name: board.as_json() for name, board in taken.boards.items()})
    detail = _pack(taken.detail)
    with ledger.write() as session:
        lock(session, "snapshots")
        time = taken.time
        if last := session.exec(_LATEST).first():
            if last.time >= time and (last.mark, last.head) == (taken.mark, head):
                return _unpack(last)
            # A snapshot's time is its URL, which must never show other figures, so no time is
            # reused.
            time = max(time, last.time + timedelta(seconds=1))
            last.detail = None
        session.add(
            StoredSnapshot(time=time, head=head, mark=taken.mark, boards=boards, detail=detail)
        )
    return replace(taken, time=time)


def refresh_after_split(ledger: Ledger, settings: Settings, now: datetime) -> None:
    """Stores the boards of a replay's last two periods (windows), after a new one has split it.

    A live ledger's boards are stored on a schedule, but nothing does that for a replay.
    """
    with ledger.read() as session:
        head = seal.head(session)
        earlier = windows.spans(session)[-2:-1]
    for window in (*(span.number for span in earlier), None):
        refresh(ledger, settings, now, head, window)


def latest(session: Session) -> Snapshot | None:
    row = session.exec(_LATEST).first()
    return _unpack(row) if row else None


def at(session: Session, address: str) -> Snapshot | None:
    """Returns the snapshot with this address, or None if the address is unknown or malformed."""
    try:
        time = datetime.strptime(address, ADDRESS).replace(tzinfo=UTC)
    except ValueError:
        return None
    row = session.exec(select(StoredSnapshot).where(StoredSnapshot.time == time)).first()
    return _unpack(row) if row else None


def page(
    session: Session, limit: int, offset: int = 0, before: datetime | None = None
) -> list[SnapshotListing]:
    """Returns one page of the list of snapshots, newest first."""
    query = select(StoredSnapshot.time, StoredSnapshot.head, StoredSnapshot.boards)
    if before:
        query = query.where(StoredSnapshot.time < before)
    rows = session.exec(query.order_by(_NEWEST_FIRST).limit(limit).offset(offset))
    entries = []
    for time, head, boards in rows:
        board = json.loads(zlib.decompress(boards))["window"]
        end = board["window_end"] and datetime.fromisoformat(board["window_end"])
        entries.append(SnapshotListing(address_of(time), time, head, board["window"], end))
    return entries


def mark(session: Session, settings: Settings, now: datetime) -> str:
    """Returns a digest that changes when the rows or settings behind the board do.

    It reads only the newest id of each growing table, so it stays quick on a large ledger.
    """
    growing = t.Bet, t.Forecast, t.Call, t.Quote, t.Resolution, CostCorrection, Receipt, Exclusion
    strategies = select(
        t.Strategy.id, t.Strategy.enabled, t.Strategy.algorithmic, t.Strategy.wakeups
    )
    state = (
        [session.exec(select(func.max(table.id))).one() for table in (*growing, *TABLES)],
        sorted(map(tuple, session.exec(strategies))),
        pool.members(session, settings.pool),
        span_of(session, now),
        sorted(dates_in_force(session, settings.pool).items()),
        [clean_dates.stated_date(entrant) for entrant in settings.pool],
        settings.leaderboard.min_groups,
        settings.leaderboard.skill_per_doubling,
    )
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def _pack(document: Any) -> bytes:
    return zlib.compress(json.dumps(document, separators=(",", ":"), allow_nan=False).encode())


def _board_from(stored: Json) -> Board:
    """Reads a stored board, filling in the fields that an earlier release did not store."""
    board = _ADDED_SINCE | stored
    board.setdefault("candidates", board["forecasters"]["models"])
    return _BOARD.validate_python(board)


def _unpack(row: StoredSnapshot) -> Snapshot:
    detail = json.loads(zlib.decompress(row.detail)) if row.detail else None
    stored = json.loads(zlib.decompress(row.boards))
    boards = {name: _board_from(board) for name, board in stored.items()}
    return Snapshot(row.time, row.head, row.mark, boards, detail)
