"""Gives the commands their home folder, with its settings and its ledger."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.config.settings import Home, Settings
    from modelrank.ledger.database import Ledger

# The folder that --home names, which `main` sets before any command runs.
home_option: ContextVar[Path | None] = ContextVar("home_option")


def find_home(into: Path | None = None) -> "Home":
    """Returns the folder for settings and data: `into`, else that of --home, else the default."""
    from modelrank.config.settings import Home

    return Home(into.expanduser()) if into else Home.find(home_option.get())


def home_settings() -> "Settings":
    return find_home().settings()


def home_ledger(into: Path | None = None, *, create: bool = True) -> "Ledger":
    """Opens the database in `into`, or in the user's ModelRank folder. The caller closes it."""
    from modelrank.ledger.database import Ledger

    return Ledger(find_home(into).ledger_url, create=create)


@contextmanager
def reading() -> Iterator["Session"]:
    """Yields a read-only session on the home's ledger, which must exist. Secrets are redacted."""
    with home_ledger(create=False) as ledger, ledger.read_to_show() as session:
        yield session


def demo_advice(ledger: "Ledger", command: str) -> str | None:
    """Returns advice on running `command` on the demo's ledger, if the home's own is unused.

    Returns None if the home's ledger is in use, or if no demo has been run.
    """
    from modelrank.ledger import meta

    demo = find_home().demo
    with ledger.read() as session:
        if meta.get(session, "kind") or not demo.ledger_file.exists():
            return None
    advice = "This home's ledger is empty. The demo keeps its own:"
    return f"{advice}\n  {command_for(demo)} {command}"


def command_for(home: "Home") -> str:
    """Returns the start of a shell command that runs ModelRank on this home.

    It gives the program's path if `modelrank` is not on the PATH, as after `make demo`.
    """
    program = sys.argv[0] if Path(sys.argv[0]).name == "modelrank" else "modelrank"
    return shlex.join(["modelrank" if which("modelrank") else program, "--home", str(home.path)])
