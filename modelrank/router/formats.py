"""The strictest `response_format` that each model is known to take.

Some providers refuse a schema only for its size, and say so in no fixed words. So a refusal is
remembered with the size of its schema, and a smaller one is still tried.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from sqlmodel import Session, col, delete

from modelrank.config.models import ModelSettings
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Meta

_LOOSER = {"json_schema": "json_object", "json_object": "none"}


def stepped_down(model: ModelSettings) -> ModelSettings | None:
    """Returns the model with the next looser response format, or None if there is none."""
    looser = _LOOSER.get(model.response_format)
    return model.model_copy(update={"response_format": looser}) if looser else None


def as_remembered(
    session: Session, model: ModelSettings, schema: Mapping[str, Any] | None
) -> ModelSettings:
    """Returns the model with the looser format that it needed before for a schema this large.

    If it has needed none, the model is returned unchanged.
    """
    taken, _, refused_size = (meta.get(session, _key(model)) or "").partition(" ")
    if not taken or len(json.dumps(schema)) < int(refused_size or 0):
        return model
    return model.model_copy(update={"response_format": taken})


def remember(
    session: Session, model: ModelSettings, schema: Mapping[str, Any] | None, taken: str
) -> bool:
    """Stores the format that the model took for this schema, and returns whether that is new."""
    lock(session, "roster")
    if as_remembered(session, model, schema).response_format == taken:
        return False
    meta.put(session, _key(model), f"{taken} {len(json.dumps(schema))}")
    return True


def forget(session: Session, model: ModelSettings) -> None:
    session.exec(delete(Meta).where(col(Meta.key) == _key(model)))


def notice(wanted: ModelSettings, taken: ModelSettings) -> str:
    return (
        f'response_format was stepped down from "{wanted.response_format}", which it refuses, '
        f'to "{taken.response_format}" for a schema of this size or larger'
    )


def _key(model: ModelSettings) -> str:
    """Returns the key of the stored format, which changes with the model's address or format."""
    entry = model.name, model.model, model.api_base, model.response_format
    return f"response_format/{hashlib.sha256(ascii(entry).encode()).hexdigest()[:24]}"
