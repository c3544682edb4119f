"""Reads one mandate, which is the Markdown file that defines a strategy.

Its *front matter* is the YAML between two "---" lines at the top, which holds the strategy's
settings. Its *body* is the text below, which tells the model what to cover and how to think.
"""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, ConfigDict, PositiveFloat

from modelrank.config.errors import InputError, Problem
from modelrank.config.files import as_typed, read_text, refuse, validate
from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Url
from modelrank.feeds.own_files import read_own_file
from modelrank.strategies.algorithm import Algorithm
from modelrank.strategies.importing import import_algorithm

MAX_BYTES = 100_000
MAX_NESTING = 8
_FRONT_MATTER = re.compile(r"\s*?^---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# Every value is read as text, so that a keyword such as "no" or "1:30" stays what was typed.
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def _checked_id(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise ValueError(f'"{name}" may hold only small letters, digits, "-" and "_".')
    return name


def _series_id(name: str) -> str:
    if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
        raise ValueError(f'"{name:.40}" is not the id of a FRED series, such as UNRATE.')
    return name.upper()


def _listed(value: object) -> object:
    """Splits text such as "a, b, c" into a list. Any other value is returned unchanged."""
    return [x.strip() for x in value.split(",") if x.strip()] if isinstance(value, str) else value


class FrontMatter(Section):
    model_config = ConfigDict(str_strip_whitespace=True)

    id: Annotated[str, AfterValidator(_checked_id)]
    title: str
    category: str = "other"
    keywords: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    generalist: bool = False
    schedule: Schedule = "every 6h"
    cash: PositiveFloat | None = None
    enabled: bool = True
    feeds: Annotated[tuple[Url, ...], BeforeValidator(_listed)] = ()
    series: Annotated[
        tuple[Annotated[str, AfterValidator(_series_id)], ...], BeforeValidator(_listed)
    ] = ()
    search: str | None = None
    files: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    algorithm: str | None = None


@dataclass(frozen=True)
class Mandate:
    """A parsed mandate. `text` is the whole file, and `body` is what follows the front matter."""

    front: FrontMatter
    body: str
    text: str
    path: Path
    algorithm: Algorithm | None = field(default=None, compare=False)
    files: tuple[Path, ...] = ()

    @property
    def id(self) -> str:
        return self.front.id

    @cached_property
    def version(self) -> str:
        """Returns a digest of the body and the front matter, apart from `enabled` and `schedule`.

        Pausing or rescheduling a strategy therefore keeps its version.
        """
        front = self.front.model_dump_json(exclude={"enabled", "schedule"}, exclude_defaults=True)
        return hashlib.sha256(f"{front}\n{self.body}".encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        """Returns the name by which commands know this version, such as "oil@3fa2c81d09be"."""
        return f"{self.id}@{self.version}"

    def altered(self, **front: Any) -> Self:
        """Returns a copy with these values in its front matter. They are not validated."""
        return replace(self, front=self.front.model_copy(update=front))


def default_id(path: Path) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", path.stem.lower()).strip("-")


def read_mandate(path: Path, home: Path | None = None) -> Mandate:
    return parse_mandate(read_text(path, MAX_BYTES), path, home)


def parse_mandate(text: str, path: Path, home: Path | None = None) -> Mandate:
    """Parses a mandate's text, or raises InputError with the problems and their lines.

    The `files` that the mandate names are located and checked only if `home`, the folder that they
    must lie in, is given.
    """
    # Pasted text looks the same as typed text, so it must read the same and keep its version.
    text = as_typed(text)
    parts = _FRONT_MATTER.match(text)
    if not parts:
        raise refuse(path, 1, 'must start with front matter between two "---" lines.')
    first_line = text.count("\n", 0, parts.start(1)) + 1
    values, lines, problems = _read_yaml(path, parts[1], first_line)
    body = parts[2].strip()
    if not body:
        last_line = text.count("\n", 0, parts.end(1)) + 1
        advice = "Say what the strategy covers and how to think about it."
        problems.append(Problem(path, last_line, f"has no text under its front matter. {advice}"))
    values = {"id": default_id(path), "title": path.stem, **values}
    algorithm = None
    if isinstance(reference := values.get("algorithm"), str):
        try:
            algorithm = import_algorithm(reference.strip(), path.parent.absolute())
        except ValueError as fault:
            problems.append(Problem(path, lines["algorithm"], f"algorithm {fault}"))
    try:
        front = validate(FrontMatter, values, path, lambda at: lines.get(str(at[0]), first_line))
    except InputError as error:
        raise InputError(problems + error.problems) from None
    files: tuple[Path, ...] = ()
    if home:
        files = tuple(home.absolute() / name for name in dict.fromkeys(front.files))
        faults = filter(None, (_fault_of(file, home) for file in files))
        problems += [Problem(path, lines["files"], f"files: {fault}") for fault in faults]
    if problems:
        raise InputError(problems)
    return Mandate(front, body, text, path, algorithm, files)


def _fault_of(file: Path, home: Path) -> str | None:
    """Returns why a file that a mandate names cannot be used, or None if it can.

    The file must lie inside `home`, because a mandate may come from a stranger and the file's text
    is sent to the models.
    """
    if not file.resolve().is_relative_to(home.resolve()):
        return f"{file} lies outside the home. Copy it into {home}."
    try:
        read_own_file(file)
    except InputError as error:
        return str(error)
    return None


def _read_yaml(
    path: Path, source: str, first_line: int
) -> tuple[dict[str, Any], dict[str, int], list[Problem]]:
    """Parses front matter, and returns its values by key, its lines by key, and any problems.

    Keys may be typed in any letter case, and are returned in lower case.
    """
    try:
        _check_shape(path, source, first_line)
        root = yaml.compose(source, _LOADER)
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        fault = getattr(error, "problem", None) or "it holds a control character"
        advice = 'Put quotes around a value that starts with "*" or holds ": ".'
        line = first_line + (mark.line if mark else 0)
        raise refuse(path, line, f"the front matter is not YAML: {fault}. {advice}") from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise refuse(path, first_line, 'the front matter must be lines of "key: value".')
    values = {}
    lines: dict[str, int] = {}
    problems = []
    for key, node in root.value if root else ():
        name = str(key.value).lower()
        line = first_line + key.start_mark.line
        if name in lines:
            problems.append(Problem(path, line, f"{name} is also set on line {lines[name]}."))
        lines[name] = line
        if node.value != "":
            values[name] = yaml.constructor.BaseConstructor().construct_document(node)
    return values, lines, problems


def _check_shape(path: Path, source: str, first_line: int) -> None:
    depth = 0
    for event in yaml.parse(source, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING or isinstance(event, yaml.AliasEvent):
            line = first_line + (event.start_mark.line if event.start_mark else 0)
            advice = 'Put quotes around a value that starts with "*".'
            limit = f"may use no aliases and at most {MAX_NESTING} levels"
            raise refuse(path, line, f"the front matter {limit}. {advice}")
