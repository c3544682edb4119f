"""Finding the algorithm that a mandate names, and saying where its code went wrong."""

import importlib
import re
import sys
import traceback
from pathlib import Path

from modelrank.config.secrets import redact
from modelrank.strategies.algorithm import Algorithm

# An author's sys.exit() must not end the fleet.
FAULTS = (Exception, SystemExit)


def import_algorithm(reference: str, folder: Path) -> Algorithm:
    """From an installed package, or else from a module in `folder`. Raises ValueError."""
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
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that it can shadow nothing
    # The fleet reloads when a file there changes, and must not go on with the old code.
    if Path(getattr(sys.modules.get(module), "__file__", None) or "").is_relative_to(folder):
        del sys.modules[module]


def describe(fault: BaseException) -> str:
    """The fault, with the innermost place in the author's code or in what it called."""
    frames = traceback.extract_tb(fault.__traceback__)[1:]
    places = [f" at {f.filename}:{f.lineno}" for f in frames if "importlib" not in f.filename]
    return redact(f"{type(fault).__name__}: {fault}")[:300] + "".join(places[-1:])
