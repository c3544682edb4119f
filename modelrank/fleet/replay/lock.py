"""Allows only one replay, or one run of `modelrank catch-up`, at a time in a folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from modelrank.config.errors import ModelRankError


def only_replay_in(folder: Path) -> AbstractContextManager[object]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / "replay.lock").acquire(timeout=0)
    except Timeout:
        raise ModelRankError(f"Another replay is running in {folder}, or a catch-up.") from None
