"""Decides what a stranger may see, for pages, the API, downloads and `publish` alike.

`hide_from_strangers(session)` makes every later read of that session leave out three things:

- Errors, since a provider's message can name the operator's account or network. Only our own
  words are shown: a complaint about a model's reply, or that the reply was late or lost.
- All that was sent to a model, or written by one, in a private wakeup. A wakeup is private if its
  evidence held an author's own file, or if it could read notes that a private wakeup wrote.
- All but the host of each feed's address in a mandate, since the rest may hold a private token.

Figures always stay. A notice stands where text was left out. The rule goes by the names of
columns, so it covers any table that has a `wakeup` column.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Table, Text, cast, or_
from sqlmodel import Session, col, func, select

from modelrank.evidence.own_files import MARK
from modelrank.ledger.tables import Call, MandateVersion, Wakeup
from modelrank.ledger.text_filter import filter_text, text_columns
from modelrank.router.purposes import PRIVATE
from modelrank.router.spend import LOST

NOTICE = "Withheld, since it could quote an author's own files."
ERROR_NOTICE = "the error is not shown on a public site"
# The SQL condition that a call may be listed on the site. The operator's own questions and the
# answers for Metaculus are listed on no site, public or not.
ON_SITE = col(Call.purpose).not_in(PRIVATE)
# The text of calls for these purposes is always hidden. A trial run of a strategy may read private
# files or notes, and stores no record of its turn that would show whether it did.
_PRIVATE_TEXT = {*PRIVATE, "trial"}
_DECIDING_COLUMNS = ("id", "wakeup", "status", "purpose", "input_tokens", "model_id")
# Columns that hold an error under another name.
_ERRORS = {("backoffs", "reason"), ("questions", "note")}
# The keys of a mandate's front matter may be typed in any letter case.
_NAMES_FILES = re.compile(r"\bfiles\W*:", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"(?ms)^---[ \t]*$.*?^---[ \t]*$")
_ADDRESS = re.compile(r"(?i)(https?://)(?:[^\s/]*@)?([^\s/?#\"',\]]*)(?:[^\s\"']*[^\s\"',\]])?")
_HELD_FILES = cast(Wakeup.evidence, Text).contains(f'"{MARK}"', autoescape=True)


def hide_from_strangers(session: Session) -> None:
    notes = _first_private_notes(session)
    rule = partial(_in_public, _private_wakeups(session, notes), notes)
    filter_text(session, rule, _DECIDING_COLUMNS)


def without_files(evidence: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Returns the evidence, with the text of each file from a strategy's author hidden."""
    return [{MARK: item[MARK], "text": NOTICE} if MARK in item else item for item in evidence]


def _first_private_notes(session: Session) -> dict[str, Any]:
    """Returns when each strategy first wrote notes in a turn that read its author's private files.

    Only strategies whose instructions ever named files are keys, and the value is None if there
    were no such notes. Notes are handed on from turn to turn, so all later ones are private too.
    """
    mandates = select(MandateVersion.strategy, MandateVersion.text)
    found = session.exec(mandates.where(col(MandateVersion.text).icontains("files")))
    first = select(func.min(Wakeup.time)).where(Wakeup.notes != "", _HELD_FILES)
    strategies = {strategy for strategy, text in found if _NAMES_FILES.search(text)}
    return {name: session.scalar(first.where(Wakeup.strategy == name)) for name in strategies}


def _private_wakeups(session: Session, first_notes: Mapping[str, Any]) -> set[str]:
    """Returns the ids of the turns (wakeups) in which a model could read private files or notes."""
    private: set[str] = set()
    for strategy, since in first_notes.items():
        is_private = or_(Wakeup.time >= since, _HELD_FILES) if since else _HELD_FILES
        private.update(
            session.exec(select(Wakeup.id).where(Wakeup.strategy == strategy, is_private))
        )
    return private


def _in_public(
    wakeups: set[str], first_notes: Mapping[str, Any], table: Table, row: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns the row's text columns as a stranger may see them."""
    if table.name == "strategies":
        return {"notes": NOTICE} if first_notes.get(row["id"]) else {}
    if table.name == "mandate_versions":
        return {"text": _FRONT_MATTER.sub(_without_tokens, row.get("text", ""), count=1)}
    wakeup = row["id"] if table.name == "wakeups" else row.get("wakeup")
    is_private = wakeup in wakeups or row.get("purpose") in _PRIVATE_TEXT
    # A turn that was retried keeps only its last evidence, so the prompt of an earlier call is
    # searched for private files too.
    is_private = is_private or MARK in str(row.get("prompt", ""))
    shown = {}
    for name in text_columns(table):
        if value := row.get(name):
            value = _without_errors(table.name, name, value, row)
            shown[name] = _without_words(name, value, row) if is_private else value
    return shown


def _without_tokens(front_matter: re.Match[str]) -> str:
    return _ADDRESS.sub(r"\1\2", front_matter[0])


def _without_errors(table: str, name: str, value: Any, row: Mapping[str, Any]) -> Any:
    if name == "error":
        # A call with no token count is the closing row of a try by an ensemble, a bot or the like.
        # Its error may quote a provider, and so is not shown as our own complaint.
        is_of_a_reply = table != "calls" or row["input_tokens"] is not None
        is_complaint = row.get("status") == "invalid" and is_of_a_reply
        is_ours = is_complaint or row.get("status") == "late" or value == LOST
        return value if is_ours else ERROR_NOTICE
    if (table, name) in _ERRORS:
        return ERROR_NOTICE
    if (table, name) == ("calls", "reply") and row["status"] == "error" and row["model_id"]:
        return ERROR_NOTICE  # the body of a service's error
    if isinstance(value, dict):
        return {
            key: each and _without_errors("", "error" if key == "error" else "", each, value)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_without_errors("", "", each, {}) for each in value]
    return value


def _without_words(name: str, value: Any, row: Mapping[str, Any]) -> Any:
    """Returns what a stranger may see of one column of a private row."""
    if name == "evidence":
        return without_files(value)
    if name == "detail":
        return {"members": list(map(_figures_of, value["members"]))} if "members" in value else {}
    if name in ("prompt", "brief"):
        return type(value)()
    if name == "reply":
        return NOTICE if row["model_id"] else None  # with no model, it is a lookup's result
    if name in ("reason", "notes", "error") and value not in (LOST, ERROR_NOTICE):
        return NOTICE
    return value


def _figures_of(member: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a member of an ensemble, with its forecasts but none of its words."""
    forecasts = [each | {"reason": NOTICE} for each in member.get("forecasts", [])]
    kept = {name: member[name] for name in ("key", "model", "status")}
    return kept | {"error": member["error"] and NOTICE, "forecasts": forecasts}
