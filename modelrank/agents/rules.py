"""Starts a new span of the leaderboard, a *window*, when the rules change.

No board then adds up results of different rules. The *rules* are the prompt, and the settings of
bet sizing, liquidity and calibration. A window stores each setting's value under its name, and a
digest of the prompt. A rule that a window does not hold, such as one that a later release adds, is
taken to be unchanged.
"""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.config.logs import log
from modelrank.config.settings import Settings
from modelrank.entrants.brief import Card, MarketBrief
from modelrank.ledger import meta, windows
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Wakeup, Window
from modelrank.ledger.windows import PROMPT

_DAY = datetime(2000, 1, 1, tzinfo=UTC)
_CARD = Card("i", "q", "d", "g", _DAY, 0.5)
# These settings shape the prompt, so their names explain a change of its digest.
_OF_PROMPT = {"show_price", "allow_hold", "reason_chars", "notes_chars"}
# This statement is built once, since every answer runs it and building one is slow.
_CHANGES = select(Window.changed).where(
    col(Window.start) > bindparam("start"), col(Window.start) <= bindparam("end")
)
_SETTINGS: Any = {
    "sizing": True,
    "exchange": {"liquidity"},
    "calibration": True,
    "wakeup": _OF_PROMPT,
}


def rules_of(settings: Settings) -> dict[str, Any]:
    """Returns, by name, the settings that affect results, and a digest of the prompt."""
    sample = MarketBrief("t", "m", _DAY, "n", [_CARD], settings.wakeup, [{}])
    prompt = json.dumps([sample.messages(), sample.form().schema()])
    tables = settings.model_dump(include=_SETTINGS)
    values = {f"{name}.{key}": x for name, table in tables.items() for key, x in table.items()}
    return values | {PROMPT: hashlib.sha256(prompt.encode()).hexdigest()[:12]}


def follow_rules(session: Session, settings: Settings, now: datetime) -> None:
    """Starts a new `Window`, a span of the leaderboard, if there is none or the rules changed.

    If no strategy has had a turn in the current window, that window takes the new rules instead.
    """
    lock(session, "roster")
    if resumes_at := meta.replay_time(session):
        now = resumes_at + timedelta(microseconds=1)  # that instant ran under the old rules
    rules = rules_of(settings)
    known = windows.all_windows(session)
    begun = [window for window in known if window.start <= now] or known[:1]
    if not begun:
        session.add(Window(start=now, reason="The first window.", rules=rules))
        return
    current = begun[-1]
    changed = [name for name, value in rules.items() if current.rules.get(name, value) != value]
    reason = _in_words(changed, current.rules, rules)
    if changed and _has_results(session, current):
        session.add(Window(start=now, reason=reason, rules=rules, changed=changed))
        log.warning(f"A new window has opened. {reason}")
    else:
        if changed and current.changed:
            current.changed = list(dict.fromkeys([*current.changed, *changed]))
            current.reason = f"{current.reason} {reason}"
        current.rules = rules
    for coming in known[len(begun) :]:
        coming.rules = rules


def changed_between(session: Session, start: datetime, end: datetime) -> bool:
    """Returns whether changed rules began a new leaderboard span after `start`, and by `end`."""
    return any(session.exec(_CHANGES, params={"start": start, "end": end}))


def _has_results(session: Session, window: Window) -> bool:
    """Returns whether any strategy has had a turn since this span of the leaderboard began."""
    within = select(Wakeup.id).where(col(Wakeup.time) >= window.start)
    return session.exec(within.limit(1)).first() is not None


def _in_words(changed: list[str], old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    told = [
        f"{name} from {json.dumps(old[name])} to {json.dumps(new[name])}"
        for name in changed
        if name != PROMPT
    ]
    if PROMPT in changed and not any(name.startswith("wakeup.") for name in changed):
        told.append(PROMPT)
    return f"The rules changed: {'; '.join(told)}."
