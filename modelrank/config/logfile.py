"""The log of `modelrank run`: a file of JSON lines, which several processes may share."""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from concurrent_log_handler import ConcurrentRotatingFileHandler

from modelrank.config import logs
from modelrank.config.files import MB
from modelrank.config.logs import Event
from modelrank.config.secrets import redact, redacted
from modelrank.config.settings import Home

OLD_FILES_KEPT = 4
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class LogFile:
    path: Path
    max_bytes: int = 20 * MB

    @classmethod
    def of(cls, home: Home) -> "LogFile":
        return cls(home.path / "logs" / "modelrank.jsonl")

    def __call__(self, event: Event) -> None:
        line = json.dumps(redacted(event), default=lambda value: redact(str(value)))
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # The standard rotating handler loses lines when two processes share a file.
            handler = ConcurrentRotatingFileHandler(
                self.path, maxBytes=self.max_bytes, backupCount=OLD_FILES_KEPT
            )
            with closing(handler):
                handler.emit(logging.makeLogRecord({"msg": line}))
        except OSError as error:
            # A full disk must not fail the work that is being logged.
            print(f"Cannot write the log: {error}", file=sys.stderr)

    def files(self) -> list[Path]:
        """Returns the paths that the log's files can have, oldest first. Some may not exist."""
        old = (Path(f"{self.path}.{age}") for age in range(OLD_FILES_KEPT, 0, -1))
        return [*old, self.path]

    def events(self, *, follow: bool = False) -> Iterator[Event | None]:
        """Yields every logged event, oldest first.

        With `follow` it keeps waiting for new events, and yields None whenever there is none.
        """
        for path in self.files()[:-1]:
            with suppress(FileNotFoundError), path.open("rb") as file:
                yield from _whole_lines(file)
        while True:
            with suppress(FileNotFoundError), self.path.open("rb") as file:
                while follow and not self._rotated_away(file):
                    yield from _whole_lines(file)
                    yield None
                    time.sleep(POLL_SECONDS)
                yield from _whole_lines(file)
            if not follow:
                return
            yield None
            time.sleep(POLL_SECONDS)

    def _rotated_away(self, file: BinaryIO) -> bool:
        opened = os.fstat(file.fileno())
        return not self.path.exists() or not os.path.samestat(opened, self.path.stat())


def start(home: Home) -> Callable[[], None]:
    """Starts logging to the home's file and to the console. Returns a function that stops it."""
    before = list(logs.sinks)
    not_files = [sink for sink in before if not isinstance(sink, LogFile)]
    others = [sink for sink in not_files if sink not in (logs.to_console, _print_progress)]
    logs.sinks[:] = [_print_progress, LogFile.of(home), *others]

    def stop() -> None:
        logs.sinks[:] = before

    return stop


def _print_progress(event: Event) -> None:
    if event["level"] != "debug":
        line = logs.for_people({**event, "timestamp": f"{event['timestamp'][:19]}Z"})
        with suppress(OSError):  # a closed terminal is no reason to stop
            print(line, file=sys.stderr, flush=True)


def _whole_lines(file: BinaryIO) -> Iterator[Event]:
    """Yields the event on each complete line, and leaves the file before any unfinished line."""
    while (line := file.readline()).endswith(b"\n"):
        with suppress(ValueError):  # A crash may have cut the line short.
            if isinstance(event := json.loads(line), dict):
                yield event
    file.seek(-len(line), os.SEEK_CUR)
