"""Spaces out and retries requests within one process. `ledger.backoffs` stores longer waits."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from math import inf
from threading import Lock

import tenacity

_next_turns: dict[str, float] = defaultdict(float)
_turns_lock = Lock()
_JITTER = tenacity.wait_random_exponential(0.5, max=10)


def book_turn(server: str, per_second: float, patience: float = inf) -> float | None:
    """Reserves the server's next free time for a request, and returns the seconds until then.

    If that wait would exceed `patience`, it reserves nothing and returns None.
    """
    with _turns_lock:
        now = time.monotonic()
        delay = max(0.0, _next_turns[server] - now)
        if delay > patience:
            return None
        _next_turns[server] = now + delay + 1 / per_second
    return delay


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that a Retry-After header asks for, or None if there is no valid one.

    The header holds either seconds or a date. A date is compared with the server's own clock.
    """
    wait = headers.get("retry-after", "")
    if wait.replace(".", "", 1).isdecimal():
        return float(wait)
    until = parsedate_tz(wait)
    sent = parsedate_tz(headers.get("date", ""))
    try:
        return until and max(0.0, mktime_tz(until) - (mktime_tz(sent) if sent else time.time()))
    except (ValueError, OverflowError):
        return None


def retrying(attempts: int, may_pass: Callable[[BaseException], bool]) -> tenacity.Retrying:
    """Returns a retry policy for the errors that `may_pass` accepts as temporary.

    Its random waits grow with each attempt, and are never shorter than the error's `retry_after`.
    """
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass),
        stop=tenacity.stop_after_attempt(attempts),
        wait=_pause,
        reraise=True,
    )


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(getattr(error, "retry_after", None) or 0.0, _JITTER(state))
