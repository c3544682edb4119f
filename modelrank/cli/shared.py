"""Gives the commands their home folder, their ledger, and the functions that print.

`show`, `say` and the `show_` functions print results on standard output. `tell` prints progress and
advice on standard error, so that results can be piped.
"""

import json
import re
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from modelrank.config.clock import SystemClock
from modelrank.config.errors import ModelRankError

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.config.settings import Home
    from modelrank.ledger.database import Ledger

T = TypeVar("T")
Given = TypeVar("Given")
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, at full precision.")]
markets_app = typer.Typer(
    name="markets", help="List, add and resolve markets.", no_args_is_help=True
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
PIPE_WIDTH = 200
PROSE_WIDTH = 80


def home_of(context: typer.Context) -> "Home":
    """Returns the home folder that --home names, or else the default one."""
    from modelrank.config.settings import Home

    return Home.find(context.find_root().obj)


def ledger_of(home: "Home", *, create: bool = True) -> "Ledger":
    from modelrank.ledger.database import Ledger

    return Ledger(home.ledger_url, create=create)


@contextmanager
def reading(context: typer.Context) -> Iterator["Session"]:
    """Yields a read-only session on the home's ledger, which must exist. Secrets are redacted."""
    with ledger_of(home_of(context), create=False) as ledger, ledger.read_to_show() as session:
        yield session


def now() -> datetime:
    return SystemClock().now()


def option(name: str, read: Callable[[Given], T], text: Given) -> T:
    """Parses an option's text with `read`, and reports a ValueError under the option's name."""
    try:
        return read(text)
    except ValueError as error:
        raise ModelRankError(f"{name}: {error}") from None


def demo_advice(home: "Home", ledger: "Ledger", command: str) -> str | None:
    """Returns advice on running `command` on the demo's ledger, if the home's own is unused.

    Returns None if the home's ledger is in use, or if no demo has been run.
    """
    from modelrank.ledger import meta

    with ledger.read() as session:
        if meta.get(session, "kind") or not home.demo.ledger_file.exists():
            return None
    advice = "This home's ledger is empty. The demo keeps its own:"
    return f"{advice}\n  {command_for(home.demo)} {command}"


def command_for(home: "Home") -> str:
    """Returns the start of a shell command that runs ModelRank on this home.

    It gives the program's path if `modelrank` is not on the PATH, as after `make demo`.
    """
    program = sys.argv[0] if Path(sys.argv[0]).name == "modelrank" else "modelrank"
    return shlex.join(["modelrank" if which("modelrank") else program, "--home", str(home.path)])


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


def tell(text: object = "") -> None:
    """Prints progress or advice on standard error, with control characters replaced."""
    typer.echo(printable(text), err=True)


def show_lines(lines: Iterable[str]) -> None:
    """Writes lines to standard output as UTF-8. They must carry their own line endings."""
    sys.stdout.buffer.writelines(line.encode(errors="replace") for line in lines)


def show_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False, default=_plain))


def _plain(value: object) -> object:
    """Converts a value that `json` cannot write, such as a dataclass or a time, to one it can."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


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
