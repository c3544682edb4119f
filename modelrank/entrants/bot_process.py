"""Runs a user's bot in a process of its own, where a hang or a crash harms nothing else.

It is run as a script, perhaps by another interpreter, so it needs only Python 3.9 and its standard
library. It reads its task from the file whose descriptor is its argument, and prints its outcome
as a line of JSON. It forks at once: the *worker* runs the bot, and the *supervisor* waits. When the
worker ends, or standard input closes because ModelRank is done or dead, the supervisor kills
every process that is left.
"""

from __future__ import annotations

import ctypes
import dataclasses
import gc
import importlib
import json
import os
import runpy
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
PR_SET_CHILD_SUBREAPER = 36
MAX_ERROR_CHARS = 20_000


class ModelError(Exception):
    """A model gave no usable reply."""


class Models:
    """The models of the settings. Each call is billed to the bot, under the caps."""

    Error = ModelError

    def __init__(self, names: list[str], url: str, token: str) -> None:
        self.names = names
        self._url = url
        self._token = token

    def ask(self, model: str, prompt: str) -> str:
        """Returns the model's reply to a prompt of the bot's own."""
        messages = [{"role": "user", "content": str(prompt)}]
        reply = self._post("chat/completions", {"model": str(model), "messages": messages})
        choice = reply["choices"][0]
        if choice["finish_reason"] == "content_filter":
            raise ModelError("refused on grounds of content")
        return str(choice["message"]["content"])

    def forecast(self, model: str) -> dict[str, Any]:
        """Returns the model's forecasts from the standard prompt, in the shape that bots return."""
        reply = self._post("forecast", {"model": str(model)})
        return {entry.pop("id"): entry for entry in reply["forecasts"]}

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        from urllib import error, request  # slow to import, and many bots never need it

        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        try:
            with request.urlopen(request.Request(f"{self._url}/{path}", data, headers)) as reply:
                return json.load(reply)
        except error.HTTPError as refusal:
            raise ModelError(json.load(refusal)["error"]["message"]) from None


def _load(reference: str) -> Any:
    """Returns the bot, whether the reference names a class, an instance or a function."""
    module, _, name = reference.partition(":")
    bot = getattr(importlib.import_module(module), name)
    if isinstance(bot, type) or (callable(bot) and not _is_bot(bot)):
        bot = bot()
    if not _is_bot(bot):
        raise TypeError(
            f"{name} has no method forecast(self, brief, models), and is no ForecastBot"
        )
    return bot


def _is_bot(bot: object) -> bool:
    return _is_forecast_bot(bot) or callable(getattr(bot, "forecast", None))


def _is_forecast_bot(bot: object) -> bool:
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(bot).__mro__}
    return ("forecasting_tools", "ForecastBot") in bases


def _ask(bot: Any, task: dict[str, Any]) -> Any:
    if _is_forecast_bot(bot):
        adapter = runpy.run_path(str(HERE / "bot_forecasting_tools.py"))
        return adapter["forecast"](bot, task["brief"])
    return bot.forecast(task["brief"], Models(**task["door"]))


def _plain(value: Any) -> Any:
    """Returns a NumPy value or a dataclass as JSON data, and anything else as text for an error."""
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _described(fault: BaseException, task: dict[str, Any]) -> dict[str, str]:
    """Returns the error, and the innermost place in the bot's own code that it passed through."""
    package = task["reference"].partition(":")[0].partition(".")[0]
    place = ""
    for frame in traceback.extract_tb(fault.__traceback__):
        file = Path(frame.filename)
        if str(file.parent) in task["folders"] or package in (file.stem, file.parent.name):
            place = f" at {file.name}:{frame.lineno}"
    return {"error": f"{type(fault).__name__}: {fault}"[:MAX_ERROR_CHARS], "place": place}


def _outcome(task: dict[str, Any]) -> str:
    # The bot's folders come last, so that they can shadow nothing. This script's own folder is left
    # out.
    installed = [entry for entry in sys.path if Path(entry).resolve() != HERE.resolve()]
    sys.path[:] = [*(task["base_path"] or installed), *task["folders"]]
    bot = None
    try:
        bot = _load(task["reference"])
        return json.dumps({"answer": task["brief"] and _ask(bot, task)}, default=_plain)
    except BaseException as fault:
        return json.dumps({"loading": bot is None, **_described(fault, task)})


def _work() -> None:
    # What the bot prints goes to standard error, and what it reads is empty.
    out = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with os.fdopen(int(sys.argv.pop()), encoding="utf-8") as file:
        task = json.load(file)
    gc.set_threshold(20_000)  # frequent collections would slow the import of LiteLLM
    print(_outcome(task), file=out, flush=True)
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(0)  # an ordinary exit would wait for the bot's threads


def _supervise(worker: int) -> None:
    def kill_when_input_closes() -> None:
        os.read(0, 1)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)

    threading.Thread(target=kill_when_input_closes, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    # The children of a killed process become ours in turn, so this goes on until none is left.
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    # ModelRank reads only the first line of output, so it sees this error only if the bot's process
    # wrote no outcome.
    with suppress(OSError):
        print(json.dumps({"error": f"the bot's process ended with code {code}"}), flush=True)
    # Without Linux's /proc, the process group is all that can be found.
    os.killpg(os.getpid(), signal.SIGKILL)


def _children() -> list[int]:
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # the process may have just ended
            parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(folder.name))
    return found


def main() -> None:
    if sys.platform == "linux":
        # Orphans become the supervisor's children, even those that started a session of their own.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if worker := os.fork():
        _supervise(worker)
    else:
        _work()


if __name__ == "__main__":
    main()
