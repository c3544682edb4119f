"""What commands have in common: the home folder, the ledger and the two consoles."""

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
    from modelrank.config.settings import Home

    return Home.find(context.find_root().obj)


def ledger_of(home: "Home", *, create: bool = True) -> "Ledger":
    from modelrank.ledger.database import Ledger

    return Ledger(home.ledger_url, create=create)


@contextmanager
def reading(context: typer.Context) -> Iterator["Session"]:
    """One view of a ledger that must exist, to be shown."""
    with ledger_of(home_of(context), create=False) as ledger, ledger.read_to_show() as session:
        yield session


def now() -> datetime:
    return SystemClock().now()


def option(name: str, read: Callable[[Given], T], text: Given) -> T:
    """Read an option as the cell of a file would be read."""
    try:
        return read(text)
    except ValueError as error:
        raise ModelRankError(f"{name}: {error}") from None


def demo_advice(home: "Home", ledger: "Ledger", command: str) -> str | None:
    """How to reach the demo's results, for one who looks for them in an unused home."""
    from modelrank.ledger import meta

    with ledger.read() as session:
        if meta.get(session, "kind") or not home.demo.ledger_file.exists():
            return None
    advice = "This home's ledger is empty. The demo keeps its own:"
    return f"{advice}\n  {command_for(home.demo)} {command}"


def command_for(home: "Home") -> str:
    """What to type for this home. After `make demo`, the program is not on the PATH."""
    program = sys.argv[0] if Path(sys.argv[0]).name == "modelrank" else "modelrank"
    return shlex.join(["modelrank" if which("modelrank") else program, "--home", str(home.path)])


def console(*, stderr: bool = False) -> Console:
    """Markup is off, so that brackets in a question or a model's name stay text."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = PIPE_WIDTH
    return made


def printable(text: object) -> str:
    """Without the control characters that would let outside text drive the terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def show(text: object = "") -> None:
    """A result."""
    typer.echo(printable(text))


def folded(text: str) -> str:
    """Sentences folded to the width of a terminal. A name such as gpt-5 is kept on one line."""
    return textwrap.fill(text, PROSE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def say(text: str) -> None:
    """A result in sentences."""
    show(folded(text))


def tell(text: object = "") -> None:
    """Progress or advice."""
    typer.echo(printable(text), err=True)


def show_lines(lines: Iterable[str]) -> None:
    """A file's worth, as UTF-8."""
    sys.stdout.buffer.writelines(line.encode(errors="replace") for line in lines)


def show_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False, default=_plain))


def _plain(value: object) -> object:
    """Dataclasses and times."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


def show_table(headings: Iterable[object], rows: Iterable[Iterable[object]], left: int = 1) -> None:
    """The first `left` columns hold text; the rest hold figures and are set flush right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(str(heading), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        cells = [printable(cell) for cell in row]
        # With the minus that scripts and spreadsheets know.
        cells[left:] = [cell.replace("−", "-") for cell in cells[left:]]
        table.add_row(*map(Text, cells))
    console().print(table)
