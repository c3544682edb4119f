"""Turns a user's own files into evidence: whole, or the parts that best match the questions."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from math import log as ln
from pathlib import Path

from modelrank.config.errors import InputError
from modelrank.config.logs import log
from modelrank.evidence.wording import terms
from modelrank.feeds.own_files import OwnFile, read_own_file
from modelrank.router.prices import message_tokens

# This key marks an item of evidence as a user's own file. A public site hides such items.
MARK = "own_file"
# This many tokens are kept free for the evidence's heading, and to say how much of a file is shown.
SPARE_TOKENS = 25


def readable(paths: Iterable[Path]) -> list[OwnFile]:
    """Reads the files afresh, and returns them. One that cannot be read is logged and skipped."""
    found = []
    for path in paths:
        try:
            found.append(read_own_file(path))
        except InputError as error:
            log.warning(f"{error} It is left out of the evidence.")
    return found


def excerpts(
    files: Sequence[OwnFile], questions: Iterable[str], tokens: int
) -> list[dict[str, str]]:
    """Returns an item of evidence for each file, cut so that all of them fit in `tokens`.

    The files share the room evenly, and what a short one does not need goes to the longer ones.
    """
    asked = frozenset().union(*map(terms, questions))
    items = []
    for done, file in enumerate(sorted(files, key=lambda file: sum(map(len, file.parts)))):
        if item := _excerpt(file, asked, tokens // (len(files) - done) - SPARE_TOKENS):
            items.append(item)
            tokens -= _tokens(item)
    return items


def _excerpt(file: OwnFile, asked: frozenset[str], tokens: int) -> dict[str, str] | None:
    named = {MARK: file.name, "columns": file.header}
    tokens -= _tokens(named)
    kept = []
    for index in _best_first(file.parts, asked):
        size = _tokens(file.parts[index]) - _tokens("") + 2
        if size <= tokens:
            kept.append(index)
            tokens -= size
    if not kept:
        return named if file.header and not file.parts and tokens >= 0 else None
    if len(kept) < len(file.parts):
        named["part"] = f"{len(kept):,} of {len(file.parts):,} lines"
    return named | {"text": "\n".join(file.parts[index] for index in sorted(kept))}


def _best_first(parts: Sequence[str], asked: frozenset[str]) -> list[int]:
    """Returns the parts' indexes, starting with those that share the rarest words with `asked`.

    Ties go to the parts nearest either end of the file, since either end may be the newest.
    """
    shared = [asked & terms(part) for part in parts]
    counts = Counter(term for found in shared for term in found)

    def place(index: int) -> tuple[float, int]:
        weight = sum(ln(len(parts) / counts[term]) for term in sorted(shared[index]))
        return -weight, min(index, len(parts) - 1 - index)

    return sorted(range(len(parts)), key=place)


def _tokens(value: object) -> int:
    """Returns the tokens that a value takes in a prompt, as a line of JSON."""
    return message_tokens([{"": json.dumps(value, ensure_ascii=False)}])
