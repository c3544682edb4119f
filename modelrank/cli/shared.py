"""Helps the commands to read their options and to print.

`show`, `say` and the `show_` functions print results on standard output. `tell` prints progress and
advice on standard error, so that results can be piped.
"""

import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated, TypeVar

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from modelrank.config.clock import SystemClock
from modelrank.config.errors import ModelRankError

T = TypeVar("T")
Given = TypeVar("Given")
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, at full precision.")]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
PIPE_WIDTH = 200
PROSE_WIDTH = 80


def now() -> datetime:
    return SystemClock().now()


def option(name: str, read: Callable[[Given], T], text: Given) -> T:
    """Parses an option's text with `read`, and reports a ValueError under the option's name."""
    try:
        return read(text)
    except ValueError as error:
        raise ModelRankError(f"{name}: {error}") from None


def time_option(name: str, text: str) -> datetime:
    from modelrank.feeds import parsing

    return option(name, parsing.time, text)


def console(*, stderr: bool = False) -> Console:
    """Returns a Rich console with markup off, so that brackets in a question or name stay text."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = PIPE_WIDTH
    return made


def printable(text: object) -> str:
    """Returns the text with control characters replaced, so that it cannot drive the terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def show(text: object = "") -> None:
    """Prints a result on standard output, with control characters replaced."""
    typer.echo(printable(text))


def folded(text: str) -> str:
    """Wraps text to the width of a terminal, without breaking a name like gpt-5 at its hyphen."""
    return textwrap.fill(text, PROSE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def say(text: str) -> None:
    """Prints sentences on standard output, wrapped to the width of a terminal."""
    show(folded(text))


def quote(text: object) -> None:
    """Prints text with a bar before each line, so that outside text cannot pass for our output."""
    plain = text if isinstance(text, str) else json.dumps(text)
    show(textwrap.indent(plain, "    | ", lambda _line: True))


def tell(text: object = "") -> None:
    """Prints progress or advice on standard error, with control characters replaced."""
    typer.echo(printable(text), err=True)


def show_lines(lines: Iterable[str]) -> None:
    """Writes lines to standard output as UTF-8. They must carry their own line endings."""
    sys.stdout.buffer.writelines(line.encode(errors="replace") for line in lines)


def show_json(value: object) -> None:
    """Prints a value as JSON. It may hold dataclasses and times."""
    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(value, indent=2, allow_nan=False, default=to_jsonable_python))


def show_table(headings: Iterable[object], rows: Iterable[Iterable[object]], left: int = 1) -> None:
    """Prints a table whose first `left` columns hold text. The rest are aligned right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(str(heading), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        cells = [printable(cell) for cell in row]
        # Figures get the ASCII minus sign, which scripts and spreadsheets can read.
        cells[left:] = [cell.replace("−", "-") for cell in cells[left:]]
        table.add_row(*map(Text, cells))
    console().print(table)
