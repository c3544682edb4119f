"""What commands have in common: the home folder, the ledger and the two consoles."""

import json
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from modelrank.config.settings import Home
    from modelrank.ledger.database import Ledger

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, at full precision.")]
markets_app = typer.Typer(
    name="markets", help="List, add and resolve markets.", no_args_is_help=True
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
PIPE_WIDTH = 200


def home_of(context: typer.Context) -> "Home":
    from modelrank.config.settings import Home

    return Home.find(context.find_root().obj)


def ledger_of(home: "Home", *, create: bool = True) -> "Ledger":
    from modelrank.ledger.database import Ledger

    return Ledger(home.ledger_url, create=create)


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


def tell(text: object = "") -> None:
    """Progress or advice."""
    typer.echo(printable(text), err=True)


def show_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False, default=_plain))


def _plain(value: object) -> object:
    """Dataclasses and times."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)


def show_table(headings: Iterable[str], rows: Iterable[Iterable[object]], left: int = 1) -> None:
    """The first `left` columns hold text; the rest hold figures and are set flush right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console().print(table)


def figure(value: float | None, form: str = ",.0f") -> str:
    return "n/a" if value is None else format(value, form)


def dollars(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"${value:,.2f}" if value >= 1 or value == 0 else f"${value:.3g}"
