"""A user's Python class as an entrant. It runs in a process of its own; see `bot_process.py`."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from modelrank.config.entrants import EntrantSettings
from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.secrets import redact
from modelrank.config.settings import Home
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.entrants.model import OneModel
from modelrank.entrants.service import request_for
from modelrank.evidence.cache import digest
from modelrank.forms.form import Json
from modelrank.router import costly_calls, prices
from modelrank.router.budget import OverBudget
from modelrank.router.request import Answer, InvalidReply
from modelrank.router.timing import within

T = TypeVar("T")
MAX_LINE_BYTES = 2 * MB
_SCRIPT = Path(__file__).with_name("bot_process.py")


class BotFailed(ModelRankError):
    """It could not be loaded, raised, died or took too long."""


@dataclass(frozen=True)
class PythonBot:
    rules: EntrantSettings

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        request = request_for(brief, attempt, self.rules.timeout_seconds)
        names = [model.name for model in attempt.router.settings.models]
        calls = _Calls(brief, attempt, self.rules.steps)
        try:
            given = _run(self.rules, {"brief": request, "models": names}, calls.make)
            return Answer("ok", brief.form().from_data(_as_data(given)))
        except BotFailed as fault:
            return Answer("error", error=str(fault))
        except InvalidReply as fault:
            return Answer("invalid", error=redact(str(fault)))


def check_loads(rules: EntrantSettings) -> None:
    """Import the bot and make one, without asking it anything. Raises BotFailed."""
    try:
        _run(rules, {"brief": None}, lambda _: {})
    except BotFailed as fault:
        missing = "ModuleNotFoundError" in str(fault)
        advice = " Install it, or put it beside modelrank.toml." if missing else ""
        raise BotFailed(f'"{rules.python}" cannot be loaded: {fault}.{advice}') from None


def _as_data(given: object) -> Json:
    if not isinstance(given, dict):
        raise InvalidReply(f"forecast must return a dict by market id, not {given!r:.60}")
    forecasts = [
        (view if isinstance(view, dict) else {"probability": view}) | {"id": market}
        for market, view in given.items()
    ]
    return {"forecasts": forecasts}


def _run(rules: EntrantSettings, task: Json, call: Callable[[Json], Json]) -> object:
    """What the bot returned. `call` answers each of its requests for a model."""
    # The home comes last, so that it can shadow nothing.
    path = [*sys.path, str(rules.home), str(Home(rules.home).strategies)]
    message = task | {"reference": rules.python, "path": path}
    deadline = time.monotonic() + rules.timeout_seconds
    process = subprocess.Popen(
        [sys.executable, "-P", "-B", _SCRIPT],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        while True:
            said = within(deadline - time.monotonic(), partial(_exchange, process, message))
            if "call" not in said:
                break
            message = call(said["call"])
    except TimeoutError:
        raise BotFailed(f"the bot gave no answer within {rules.timeout_seconds:g} s") from None
    finally:
        # The whole group, so that processes that the bot started end with it.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError), process:
            pass  # closes its pipes
    if "error" in said:
        raise BotFailed(redact(said["error"]))
    return said["answer"]


def _exchange(process: "subprocess.Popen[bytes]", message: Json) -> Json:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(message).encode() + b"\n")
        process.stdin.flush()
    line = process.stdout.readline(MAX_LINE_BYTES)
    if not line:
        raise BotFailed(f"the bot's process ended with code {process.wait()}")
    if not line.endswith(b"\n"):
        raise BotFailed(f"the bot sent over {MAX_LINE_BYTES / MB:g} MB")
    return dict(json.loads(line))


@dataclass
class _Calls(Generic[T]):
    """A call is keyed by what it asks, so a bot that is run again gets the replies that it had."""

    brief: Brief[T]
    attempt: Attempt
    limit: int
    made: Counter[str] = field(default_factory=Counter)

    def make(self, asked: Json) -> Json:
        """Raises OverBudget if the whole attempt must wait."""
        if self.made.total() >= self.limit:
            return {"error": f"it has made the {self.limit} calls that max_steps allows"}
        name = digest(asked["model"], asked.get("prompt"))[:12]
        self.made[name] += 1
        try:
            return self._send(asked, self.attempt.part(f"{name}-{self.made[name]}"))
        except OverBudget as refusal:
            if not refusal.is_of_one_model:
                raise
            return {"error": str(refusal)}
        except ModelRankError as unknown:
            return {"error": str(unknown)}

    def _send(self, asked: Json, attempt: Attempt) -> Json:
        settings = attempt.router.settings
        form = self.brief.form()
        model = settings.model_named(asked["model"])
        own = [{"role": "user", "content": asked.get("prompt")}]
        messages = own if "prompt" in asked else self.brief.messages()
        sent = prices.message_tokens(messages)
        model = costly_calls.within_caps(model, settings, sent)
        if not costly_calls.fits(model, settings, sent):
            return {"error": costly_calls.beyond_cap(model, settings)}
        if "prompt" in asked:
            request = replace(attempt.request(model, messages, form), schema=None)
            reply = attempt.router.call(request, str)
            return {"error": reply.error} if reply.value is None else {"result": reply.value}
        answer = OneModel(model).answer(self.brief, attempt)
        if answer.value is None:
            return {"error": answer.error or f"{model.name} passed on these markets"}
        return {"result": form.to_data(answer.value)["forecasts"]}
