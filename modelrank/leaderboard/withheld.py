"""What the site does not show: private calls, and in public whatever held an author's files."""

from collections.abc import Sequence
from typing import Any, TypeVar

from sqlalchemy import Text, cast, or_
from sqlmodel import Session, col, select

from modelrank.evidence.own_files import MARK
from modelrank.ledger.tables import Call, Wakeup
from modelrank.router.purposes import PRIVATE

Row = TypeVar("Row", Call, Wakeup)
NOTICE = "Withheld, since the prompt held the author's own files."


def _marked(document: Any) -> Any:
    return cast(document, Text).contains(MARK, autoescape=True)


ON_SITE = col(Call.purpose).not_in(PRIVATE)
# A bot's own prompt may lack the mark, so its wakeup's evidence is checked too. A trial has no
# wakeup, so the prompt is checked as well.
HELD_FILES = or_(
    _marked(Call.prompt),
    select(Wakeup.id).where(Wakeup.id == Call.wakeup, _marked(Wakeup.evidence)).exists(),
)
# A reply may quote its prompt, and so may the complaint about a reply.
BLANKED: dict[str, Any] = {"prompt": [], "reply": NOTICE, "error": None}


def in_public(session: Session, wakeup: Wakeup, calls: Sequence[Call]) -> tuple[Wakeup, list[Call]]:
    """Copies, without the text of the files."""
    evidence = [
        {MARK: item[MARK], "text": "Not shown on a public site."} if MARK in item else item
        for item in wakeup.evidence
    ]
    held = set(session.exec(select(Call.id).where(Call.wakeup == wakeup.id, HELD_FILES)))
    shown = [_blanked(call) if call.id in held else call for call in calls]
    return _copy(wakeup, evidence=evidence), shown


def _blanked(call: Call) -> Call:
    """A researcher's search, which has no model, could quote the files in its query."""
    reply = NOTICE if call.model_id else None
    return _copy(call, **BLANKED | {"reply": reply, "detail": {}})


def _copy(row: Row, **changes: Any) -> Row:
    return type(row)(**row.model_dump() | changes)
