"""The environment variables of a bot's process: the operator's own, less secrets, plus the door."""

import os
import re
from collections.abc import Iterator

from modelrank.config.entrants import EntrantSettings
from modelrank.config.settings import Settings
from modelrank.entrants.bot_door import Door

# LiteLLM finds a provider's key under a name that the settings need not give, so names are judged.
_LIKE_A_SECRET = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?|DATABASE_URL)(_|$)", re.I)
# The variable that holds each provider's key, and those that hold its address.
_REDIRECTED = {
    "OPENAI_API_KEY": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "OPENROUTER_API_KEY": ("OPENROUTER_API_BASE",),
}
_SELF_CONTAINED = {
    # Otherwise LiteLLM downloads its tables each time it is imported.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Otherwise a .env file would bring back keys with which the bot could spend unseen.
    "LITELLM_MODE": "PRODUCTION",
    "PYTHON_DOTENV_DISABLED": "1",
}


def environment_of(rules: EntrantSettings, settings: Settings, door: Door) -> dict[str, str]:
    named = set(_variables_in(settings.model_dump()))
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in rules.env or not (name in named or _LIKE_A_SECRET.search(name))
    }
    for key, addresses in _REDIRECTED.items():
        if key not in rules.env:  # a bot that is given the real key is meant to use it
            variables |= {key: door.token} | dict.fromkeys(addresses, door.url)
    direct = variables.get("no_proxy") or variables.get("NO_PROXY")
    if direct != "*":
        direct = f"{direct},127.0.0.1" if direct else "127.0.0.1"
        variables |= {"no_proxy": direct, "NO_PROXY": direct}
    return _SELF_CONTAINED | variables


def _variables_in(table: object) -> Iterator[str]:
    """Yields the names of the secrets' variables that the settings mention, at any depth."""
    if isinstance(table, list | tuple):
        for entry in table:
            yield from _variables_in(entry)
    elif isinstance(table, dict):
        for key, value in table.items():
            if isinstance(value, str) and key.endswith("_env"):
                yield value
            elif key == "env" and isinstance(value, tuple):
                yield from value
            else:
                yield from _variables_in(value)
