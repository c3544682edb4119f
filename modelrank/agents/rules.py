"""Noticing that the rules behind a window's results have changed."""

import hashlib
import json
from datetime import UTC, datetime

from modelrank.config.settings import Settings
from modelrank.entrants.brief import Card, MarketBrief

_DAY = datetime(2000, 1, 1, tzinfo=UTC)
_CARD = Card("i", "q", "d", "g", _DAY, 0.5)


def rule_digests(settings: Settings) -> dict[str, str]:
    sample = MarketBrief("t", "m", _DAY, "n", [_CARD], settings.wakeup, [{}])
    # A later setting counts only once it is turned on, so that an upgrade changes no digest.
    unused = set() if settings.calibration.share_while_new else {"share_while_new"}
    rules = {
        "sizing": [settings.sizing.model_dump(), settings.exchange.liquidity],
        "calibration": settings.calibration.model_dump(exclude=unused),
        "the prompt": [sample.messages(), sample.form().schema()],
    }
    return {k: hashlib.sha256(json.dumps(v).encode()).hexdigest()[:12] for k, v in rules.items()}


def changed_rules(stored: dict[str, str], settings: Settings) -> list[str]:
    return [name for name, digest in rule_digests(settings).items() if stored.get(name) != digest]
