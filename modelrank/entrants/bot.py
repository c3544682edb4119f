"""Runs a user's Python bot as an entrant.

Each attempt runs `bot_process.py` in a new process, under the bot's own interpreter if it has one.
The process reaches the models only through a local HTTP server, the *door* (`bot_door.py`), which
lasts as long as the process does.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, TypeVar

from modelrank.config.entrants import EntrantSettings
from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.secrets import Redactor, redact, redacted, secret
from modelrank.config.settings import Settings
from modelrank.entrants.bot_calls import BotCalls
from modelrank.entrants.bot_door import CHAT, FORECAST, Door, open_door
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.entrants.service import request_for
from modelrank.forms.form import Json
from modelrank.router.budget import OverBudget
from modelrank.router.interrupt import interrupt
from modelrank.router.provider import load_litellm
from modelrank.router.request import Answer, InvalidReply
from modelrank.router.timing import INTERRUPTED

T = TypeVar("T")
MAX_ANSWER_BYTES = 2 * MB
MAX_ERROR_CHARS = 400
# The time that a process is given to end by itself, before it is killed.
GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.02
_SCRIPT = Path(__file__).with_name("bot_process.py")
# A variable whose name looks like this is hidden from a bot. The settings cannot list every secret,
# since LiteLLM finds providers' keys under names of its own.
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


class BotFailed(ModelRankError):
    """The bot could not be started or loaded, or it raised, died or took too long."""


@dataclass(frozen=True)
class PythonBot:
    rules: EntrantSettings

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        settings = attempt.router.settings
        if settings.models:
            load_litellm()  # its import takes seconds, which must not count against the bot
        markets = len(brief.to_data()["markets"])
        seconds = self.rules.seconds_for(markets)
        deadline = time.monotonic() + seconds
        calls = BotCalls(brief, attempt, self.rules.calls_for(markets))
        routes = {CHAT: calls.chat, FORECAST: calls.forecast}
        with open_door(routes, [model.name for model in settings.models]) as door:
            process = _Process(self.rules, settings, door)
            try:
                asked = request_for(brief, attempt, seconds)
                given = process.run(asked, seconds, lambda: calls.stopped_by is not None)
                answer = Answer("ok", brief.form().from_data(_as_data(given)))
            except BotFailed as fault:
                answer = Answer("error", error=_with_refusal(str(fault), door))
            except InvalidReply as fault:
                answer = Answer("invalid", error=redact(str(fault)))
            finally:
                calls.end(deadline - time.monotonic())
        if calls.stopped_by:
            # One of the bot's calls was blocked, as by a spending cap, so its answer is no fair
            # forecast. It is run again later.
            raise calls.stopped_by
        return answer


def check_loads(rules: EntrantSettings, settings: Settings) -> None:
    """Imports the bot and makes one, without asking it anything. Raises BotFailed."""
    with open_door({}, [model.name for model in settings.models]) as door:
        _Process(rules, settings, door).run(None, rules.seconds_for(1), lambda: False)


def _as_data(given: object) -> Json:
    if not isinstance(given, dict):
        raise InvalidReply(f"forecast must return a dict by market id, not {given!r:.60}")
    forecasts = [
        (view if isinstance(view, dict) else {"probability": view}) | {"id": market}
        for market, view in given.items()
    ]
    return {"forecasts": forecasts}


def _with_refusal(error: str, door: Door) -> str:
    """Returns the bot's error, with the cause of its last failed model call, or advice on keys.

    `door` is the local server through which the bot calls models. Libraries bury its error in their
    own, though it is often why the bot failed.
    """
    if door.refusals and door.refusals[-1] not in error:
        return f"{error.rstrip('.')}. Its last failed call: {redact(door.refusals[-1])}"
    if not door.refusals and re.search("AuthenticationError|api.key", error, re.I):
        return f'{error}. A bot gets no keys: name its models "openai/NAME", or see env'
    return error


@dataclass(frozen=True)
class _Process:
    rules: EntrantSettings
    settings: Settings
    door: Door

    def run(self, brief: Json | None, seconds: float, must_stop: Callable[[], bool]) -> object:
        """Returns the bot's answer. Raises BotFailed, or OverBudget if the user interrupts."""
        wanted = {
            "reference": self.rules.python,
            "base_path": None if self.rules.interpreter else sys.path,
            "folders": [str(folder) for folder in self.rules.code_folders],
            "door": {"url": self.door.url, "token": self.door.token, "names": self.door.models},
            "brief": brief,
        }
        # Files take the place of pipes, which a bot or its children could leave blocked.
        with TemporaryFile() as task, TemporaryFile() as outcome:
            task.write(json.dumps(wanted).encode())
            task.seek(0)
            process = self._start(task, outcome)
            relay = Thread(target=_relay, args=[process.stderr], name="bot output", daemon=True)
            try:
                relay.start()
                _wait(process, seconds, must_stop)
            finally:
                _end(process)
            relay.join(GRACE_SECONDS)
            outcome.seek(0)
            return self._read(outcome.readline(MAX_ANSWER_BYTES + 1))

    def _start(self, task: IO[bytes], outcome: IO[bytes]) -> "subprocess.Popen[bytes]":
        for name in self.rules.env:
            if not secret(name):
                raise BotFailed(f"{name} is not set. Export it, or take it out of env")
        interpreter = self.rules.interpreter_path or sys.executable
        # A bot's own environment may hold no bytecode yet, and compiling its libraries anew would
        # cost seconds in every attempt. Any other bot writes none, so the home stays clean.
        flags = [] if self.rules.interpreter else ["-B"]
        try:
            return subprocess.Popen(
                [interpreter, *flags, str(_SCRIPT), str(task.fileno())],
                stdin=subprocess.PIPE,
                stdout=outcome,
                stderr=subprocess.PIPE,
                pass_fds=[task.fileno()],
                env=_environment(self.rules, self.settings, self.door),
                start_new_session=True,
            )
        except OSError as fault:
            advice = "Set interpreter to the python of the bot's environment, as .venv/bin/python"
            raise BotFailed(f"{interpreter} cannot be run: {fault.strerror}. {advice}") from None

    def _read(self, line: bytes) -> object:
        if len(line) > MAX_ANSWER_BYTES:
            raise BotFailed(f"the bot sent over {MAX_ANSWER_BYTES / MB:g} MB")
        try:
            said = dict(json.loads(line))
        except (ValueError, TypeError):
            advice = ". See that interpreter is Python 3.9 or later" * bool(self.rules.interpreter)
            raise BotFailed(f"the bot's process ended without an answer{advice}") from None
        if "error" not in said:
            return redacted(said["answer"])
        error = redact(said["error"].replace(self.door.token, "[redacted]"))
        error = error[:MAX_ERROR_CHARS] + said.get("place", "")
        if not said.get("loading"):
            raise BotFailed(error)
        if error.startswith("ModuleNotFoundError"):
            where = "for that interpreter" if self.rules.interpreter else "or name an interpreter"
            error += f". Install it {where}, or put it beside modelrank.toml"
        raise BotFailed(f'"{self.rules.python}" cannot be loaded: {error}')


def _relay(output: IO[bytes]) -> None:
    """Copies what the bot prints to standard error, which is often a log, with keys redacted."""
    redactor = Redactor()
    with output:
        while line := output.readline(MB):
            with suppress(OSError, ValueError):  # the pipe is drained even if nothing can be shown
                sys.stderr.write(redactor.text(line.decode(errors="replace")))


def _wait(
    process: "subprocess.Popen[bytes]", seconds: float, must_stop: Callable[[], bool]
) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if interrupt.stopping:
            raise OverBudget(INTERRUPTED, "interrupted")
        if must_stop():
            deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
        if time.monotonic() > deadline:
            raise BotFailed(f"the bot gave no answer within {seconds:g} s")
        time.sleep(_POLL_SECONDS)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Ends the process. Closing its input makes it kill the bot and all that the bot started."""
    assert process.stdin
    process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _environment(rules: EntrantSettings, settings: Settings, door: Door) -> dict[str, str]:
    """Returns the environment of a bot's process: the operator's, without secrets.

    OpenAI's and OpenRouter's variables are pointed at `door`, the local server that bills the bot's
    calls. A secret that the bot's `env` setting names is passed on unchanged.
    """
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
