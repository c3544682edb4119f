"""Noticing that the rules behind a window's results have changed."""

import hashlib
import json
from datetime import UTC, datetime

from modelrank.config.settings import Settings
from modelrank.entrants import brief
from modelrank.forms.binary import answer_schema

_DAY = datetime(2000, 1, 1, tzinfo=UTC)
_SAMPLE = brief.Brief("t", "m", _DAY, "n", [brief.Card("i", "q", "d", "g", _DAY, 0.5)], [{}])


def rule_digests(settings: Settings) -> dict[str, str]:
    rules = {
        "sizing": [settings.sizing.model_dump(), settings.exchange.liquidity],
        "calibration": settings.calibration.model_dump(),
        "the prompt": [
            brief.messages(_SAMPLE, settings.wakeup),
            answer_schema("q", settings.wakeup),
        ],
    }
    return {k: hashlib.sha256(json.dumps(v).encode()).hexdigest()[:12] for k, v in rules.items()}


def changed_rules(stored: dict[str, str], settings: Settings) -> list[str]:
    return [name for name, digest in rule_digests(settings).items() if stored.get(name) != digest]
