"""Finds a Python bot's code without running it, so that an edited bot can be scored separately.

A bot's *code* is its module, with the whole package if it is in one, and whatever those import from
the user's own folders. Comment lines, blank lines and line endings are ignored.
"""

import ast
import hashlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path


def code_files(reference: str, folders: Sequence[Path]) -> list[Path]:
    """Returns the source files of the bot named `module:Name`, or none if it cannot be found."""
    module = reference.partition(":")[0]
    found = _files_of(module, [*map(Path, sys.path), *folders])
    for file in found:  # The loop also visits the files that it appends.
        for imported in _read(file)[1]:
            found += [x for x in _files_of(imported, folders) if x not in found]
    return found


def digest(files: Sequence[Path]) -> str | None:
    """Returns a short digest of the files' code, or None if there are no files."""
    of_each = "".join(sorted(_read(file)[0] for file in files))
    return f"code={hashlib.sha256(of_each.encode()).hexdigest()[:8]}" if files else None


def _files_of(module: str, folders: Sequence[Path]) -> list[Path]:
    top = module.partition(".")[0]
    for folder in folders:
        if (folder / f"{top}.py").is_file():
            return [folder / f"{top}.py"]
        if (folder / top / "__init__.py").is_file():
            return _package(folder / top)
    # As in Python, a folder without `__init__.py` counts only if nothing else has its name.
    return [file for folder in folders for file in _package(folder / top)]


def _package(folder: Path) -> list[Path]:
    if not folder.name.isidentifier() or (folder / "pyvenv.cfg").exists():
        return []
    inner = (file for each in sorted(folder.glob("*/")) for file in _package(each))
    return [*sorted(folder.glob("*.py")), *inner]


def _read(file: Path) -> tuple[str, tuple[str, ...]]:
    """Returns a digest of the file's code, and the names of the modules that it imports."""
    try:
        found = file.stat()
        return _parsed(file, found.st_mtime_ns, found.st_size)
    except OSError:
        return "", ()


@lru_cache(maxsize=4096)
def _parsed(file: Path, _modified: int, _size: int) -> tuple[str, tuple[str, ...]]:
    """Digests and parses a file. The unused arguments make the cache miss after an edit."""
    source = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    lines = [x.rstrip() for x in source.splitlines() if x.strip()[:1] not in (b"", b"#")]
    imported = []
    with suppress(SyntaxError, ValueError, RecursionError):  # running the bot will report it
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                imported.append(node.module)
    return hashlib.sha256(b"\n".join(lines)).hexdigest(), tuple(imported)
