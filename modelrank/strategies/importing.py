"""Imports the algorithm that a mandate names, and says where its code went wrong."""

import importlib
import re
import sys
import traceback
from pathlib import Path

from modelrank.config.errors import FAULTS
from modelrank.config.secrets import redact
from modelrank.strategies.algorithm import Algorithm


def import_algorithm(reference: str, folder: Path) -> Algorithm:
    """Imports and returns the algorithm that a reference such as "package.module:Name" names.

    The module is looked for among installed packages, and then in `folder`. Raises ValueError with
    a message for the author if it cannot be loaded.
    """
    parts = re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", reference)
    if not parts:
        raise ValueError(f'"{reference:.80}" must look like package.module:Name.')
    if parts[1].partition(".")[0] != "modelrank":
        _look_in(folder, parts[1])
    importlib.invalidate_caches()
    try:
        found = getattr(importlib.import_module(parts[1]), parts[2])
        if isinstance(found, type) and issubclass(found, Algorithm):
            found = found()
    except FAULTS as fault:
        missing = isinstance(fault, ModuleNotFoundError)
        advice = " Install it, or put it beside this file." if missing else ""
        raise ValueError(f'"{reference}" cannot be loaded: {describe(fault)}.{advice}') from None
    if not isinstance(found, Algorithm):
        base = f"{Algorithm.__module__}.Algorithm"
        raise ValueError(f'"{reference}" must be a subclass of {base}, or an instance of one.')
    return found


def _look_in(folder: Path, module: str) -> None:
    """Makes `folder` importable, and forgets `module` if it was already imported from there."""
    if str(folder) not in sys.path:
        # The folder goes last, so that its files cannot shadow an installed module.
        sys.path.append(str(folder))
    # The fleet reloads when a file there changes, and must not go on with the old code.
    if Path(getattr(sys.modules.get(module), "__file__", None) or "").is_relative_to(folder):
        del sys.modules[module]


def describe(fault: BaseException) -> str:
    """Describes an exception briefly, with the file and line at which it was raised."""
    frames = traceback.extract_tb(fault.__traceback__)[1:]
    places = [f" at {f.filename}:{f.lineno}" for f in frames if "importlib" not in f.filename]
    return redact(f"{type(fault).__name__}: {fault}")[:300] + "".join(places[-1:])
