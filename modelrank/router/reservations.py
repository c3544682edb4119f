"""The books behind the daily caps, shared by all workers. `router.budget` says what they allow.

A *reservation* is money set aside before a call. *Settling* replaces it with the call's charge.
"""

from datetime import datetime
from math import inf

from sqlalchemy import Date, bindparam, text
from sqlmodel import Session, col, delete, select

from modelrank.config.clock import DAY, midnight
from modelrank.config.entrants import Competitor
from modelrank.config.settings import Settings
from modelrank.ledger.database import append, lock
from modelrank.ledger.tables import Call, Model, Reservation
from modelrank.router import availability, costly_calls, spend
from modelrank.router.budget import ROUNDING_USD, Spender, scopes_of
from modelrank.router.purposes import RIGHTS

PEAK_DECAY = 0.95
# These statements are built once, since every call runs them and building one is slow.
_HOLDING = select(Reservation).where(Reservation.key == bindparam("key"))
_RELEASING = delete(Reservation).where(col(Reservation.request_id) == bindparam("request"))
_ADDING = text(
    "INSERT INTO daily_spend (day, scope, usd) VALUES (:day, :scope, :usd) "
    "ON CONFLICT (day, scope) DO UPDATE SET usd = daily_spend.usd + excluded.usd"
).bindparams(bindparam("day", type_=Date))


def reserve(session: Session, held: Reservation) -> None:
    """Set the money aside. The caller holds the budget's lock, and has checked the caps."""
    _add_to_totals(session, held, held.usd)
    append(session, Reservation, [held.model_dump()])


def charge_if_unmeasured(session: Session, call: Call, most_usd: float, held: Reservation) -> None:
    """Charges a served call the most that it could cost, if it has no cost and no token counts.

    The charge is higher if the payee's recent calls show that it bills more than its price allows.
    """
    if call.cost_usd is None and call.input_tokens is None:
        row = session.get(Model, call.model_id) if call.model_id else None
        peak = max(Spender(call.purpose, row=row).peaks, default=0.0)
        call.charged_usd = max(most_usd, min(peak, held.usd))


def settle(session: Session, held: Reservation, call: Call) -> None:
    """Record the call, and replace its reservation with what it was charged. Safe to repeat."""
    lock(session, "budget")
    gone = session.connection().execute(_RELEASING, {"request": held.request_id})
    released = held.usd
    if not gone.rowcount and (earlier := _earlier_record(session, call)):
        if earlier.status == call.status or call.status == "error":
            return
        # The call was booked as lost, and here is its reply after all.
        call = Call(**call.model_dump())  # a copy, since the transaction may be tried again
        call.request_id, released = call.request_id + spend.LATE, 0.0
        call.charged_usd = max(0.0, call.charged_usd - earlier.charged_usd)
    append(session, Call, [call.model_dump(exclude={"id"})])
    _add_to_totals(session, held, call.charged_usd - released)
    spend.count(session, call)


def note_peak(
    session: Session, call: Call, payee: Competitor, settings: Settings, now: datetime
) -> None:
    """Updates the *peak* of a model or service, its highest recent charge, with this call's.

    Later calls set aside at least the peak, so a peak above a daily cap would stop them for good.
    After one call that costly, a model is therefore only left out for the rest of the day, and its
    peak rises if its next call is over the cap too. A user's HTTP service gets no such second try,
    since it has no price to go by. A purpose with a peak of its own always updates that one.
    """
    is_service = Spender(payee=payee).is_service
    if is_service and call.status == "invalid" and call.cost_usd is None:
        return  # An unreadable reply does not show that the service is free.
    row = session.get_one(Model, call.model_id)
    cap_usd, _ = costly_calls.tightest_cap(payee, settings)
    is_beyond_cap = not is_service and call.charged_usd > cap_usd + ROUNDING_USD
    if call.detail.get("remote_host"):
        row.hosted, row.local = True, False
    if not RIGHTS[call.purpose].shares_peak:
        earlier = PEAK_DECAY * row.own_peaks.get(call.purpose, 0.0)
        row.own_peaks = row.own_peaks | {call.purpose: max(call.charged_usd, earlier)}
    elif is_beyond_cap and _charge_before(session, call) <= cap_usd:
        reason = f"one call cost ${call.charged_usd:.4g}, more than a day's cap of ${cap_usd:g}"
        availability.sit_out(session, row.id, midnight(now) + DAY, reason)
    else:
        row.peak_usd = max(call.charged_usd, PEAK_DECAY * (row.peak_usd or 0.0))


def forget_peaks_beyond_caps(row: Model, payee: Competitor, settings: Settings) -> None:
    """Forgets a model's or service's highest recent charges, where they exceed a daily cap.

    Each call sets aside at least such a charge, so one above a cap would stop its calls for good.
    The lower ones stay, or the next call would set too little aside and could pass a cap.
    """
    if (row.peak_usd or 0.0) > costly_calls.tightest_cap(payee, settings)[0] + ROUNDING_USD:
        row.peak_usd = None
    # `own_peaks` are for calls that no strategy makes, so the cap per strategy does not apply.
    cap_usd = min(settings.budget.usd_per_day, payee.usd_per_day or inf) + ROUNDING_USD
    row.own_peaks = {purpose: usd for purpose, usd in row.own_peaks.items() if usd <= cap_usd}


def _charge_before(session: Session, call: Call) -> float:
    """Returns the charge for the payee's answered call before this one, or 0 if there is none."""
    query = select(Call.charged_usd).where(Call.model_id == call.model_id, Call.status != "error")
    return session.exec(query.order_by(col(Call.id).desc()).offset(1).limit(1)).first() or 0.0


def is_held(session: Session, key: str) -> bool:
    """Returns whether money is still set aside for a request with this key."""
    return session.exec(_HOLDING, params={"key": key}).first() is not None


def abandon(session: Session, key: str, now: datetime) -> None:
    """Expires the reservations of a request that was cut off and is about to be sent again.

    They stay charged to the caps, but no other call waits for them to settle.
    """
    lock(session, "budget")
    for held in session.exec(_HOLDING, params={"key": key}):
        held.expires_at = min(held.expires_at, now)


def _earlier_record(session: Session, call: Call) -> Call | None:
    """Returns the latest stored row for a call whose reservation is gone, if there is one."""
    ids = call.request_id, call.request_id + spend.LATE
    query = select(Call).where(col(Call.request_id).in_(ids)).order_by(col(Call.id).desc())
    return session.exec(query).first()


def _add_to_totals(session: Session, held: Reservation, usd: float) -> None:
    """Adds dollars to the day's total of each scope that the reservation falls under."""
    scopes = scopes_of(held.model_id, held.strategy, held.share)
    rows = [{"day": held.day, "scope": scope, "usd": usd} for scope in scopes]
    session.connection().execute(_ADDING, rows)
