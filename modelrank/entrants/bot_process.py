"""The process in which a user's bot runs, where a hang or a crash harms nothing else.

It is run as a script and imports nothing of ours, so it starts at once. It talks to `bot.py` in
lines of JSON: the first that it reads is its task, and the last that it writes is its outcome.
"""

import dataclasses
import importlib
import json
import os
import queue
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, TextIO


class ModelError(Exception):
    """A model gave no usable reply."""


class Models:
    """The models of the settings. Each call is billed to the bot, under the caps."""

    Error = ModelError

    def __init__(self, names: list[str], out: TextIO, replies: "queue.Queue[str]") -> None:
        self.names = names
        self._out = out
        self._replies = replies
        self._turn = threading.Lock()

    def ask(self, model: str, prompt: str) -> str:
        """The model's reply to a prompt of the bot's own."""
        return str(self._call({"model": str(model), "prompt": str(prompt)}))

    def forecast(self, model: str) -> dict[str, Any]:
        """The model's own answer to the brief, in the shape that a bot returns."""
        return {entry.pop("id"): entry for entry in self._call({"model": str(model)})}

    def _call(self, request: dict[str, str]) -> Any:
        with self._turn:
            print(json.dumps({"call": request}), file=self._out, flush=True)
            reply = json.loads(self._replies.get())
        if "error" in reply:
            raise ModelError(reply["error"])
        return reply["result"]


def _listen(source: TextIO, lines: "queue.Queue[str]") -> None:
    for line in source:
        lines.put(line)
    os._exit(1)  # the worker is gone


def _load(reference: str) -> Any:
    module, _, name = reference.partition(":")
    bot = getattr(importlib.import_module(module), name)
    bot = bot() if isinstance(bot, type) else bot
    if not callable(getattr(bot, "forecast", None)):
        raise TypeError(f"{name} has no method forecast(self, brief, models)")
    return bot


def _plain(value: Any) -> Any:
    """A NumPy number or a dataclass as JSON, and anything else as text for the error."""
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _described(fault: BaseException) -> str:
    frames = traceback.extract_tb(fault.__traceback__)
    theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
    place = f" at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}" if theirs else ""
    return f"{type(fault).__name__}: {fault}"[:300] + place


def main() -> None:
    # What the bot prints goes to standard error, and what it reads is empty.
    source = os.fdopen(os.dup(0))
    out = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(source, lines), daemon=True).start()
    task = json.loads(lines.get())
    sys.path[:] = task["path"]
    try:
        bot = _load(task["reference"])
        brief = task["brief"]
        answer = brief and bot.forecast(brief, Models(task["models"], out, lines))
        outcome = json.dumps({"answer": answer}, default=_plain)
    except BaseException as fault:
        outcome = json.dumps({"error": _described(fault)})
    sys.stdout.flush()
    print(outcome, file=out, flush=True)


if __name__ == "__main__":
    main()
