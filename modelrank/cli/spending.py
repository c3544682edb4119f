"""Helps the commands that spend money to state the cost, ask for consent and show progress."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from modelrank.cli.shared import console, tell
from modelrank.config.errors import TryLater
from modelrank.display.formats import dollars

Into = Annotated[
    Path | None, typer.Option(help="Keep the ledger in this folder instead of the home.")
]
EstimateOnly = Annotated[bool, typer.Option("--estimate", help="State the likely cost, and stop.")]
Yes = Annotated[
    bool,
    typer.Option(
        "--yes", "-y", help="Do not ask before spending. Without a terminal, nothing is asked."
    ),
]
SECONDS_BETWEEN_LINES = 10


def tell_cost(usd: float, unpriced: Sequence[str], calls: str, cap_usd: float) -> None:
    """Prints the likely cost and the daily cap. `calls` describes the work, such as "40 calls".

    If `unpriced` names any models, the cost is given as unknown.
    """
    cost = f"unknown ({', '.join(unpriced)}: no price)" if unpriced else f"about {dollars(usd)}"
    tell(
        f"Likely cost: {cost} for {calls}, not counting reasoning tokens. "
        f"The budget stops it at {dollars(cap_usd)} a day."
    )


def agree_to_pay(*, unless: bool) -> None:
    """Asks the user whether to go ahead, and aborts the command if the answer is no.

    Nothing is asked, and the command goes ahead, if `unless` is true or input is not a terminal.
    """
    if not unless and sys.stdin.isatty():
        typer.confirm("Go ahead?", abort=True, err=True)


@contextmanager
def resumable() -> Iterator[None]:
    """Adds to any `TryLater` error from the block the advice that the same command resumes it."""
    try:
        yield
    except TryLater as reason:
        raise TryLater(f"{reason}\nNothing is lost: the same command resumes it.") from None


class NowAndThen:
    """Prints at most one line of progress in `SECONDS_BETWEEN_LINES`, and drops the others."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def tell(self, line: str) -> None:
        if time.monotonic() - self._last > SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            tell(line)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that shows how much of `total` is done, and a line about it.

    A terminal gets a bar, and a log gets the line now and then.
    """
    from rich import progress as bars

    screen, lines = console(stderr=True), NowAndThen()
    columns = bars.BarColumn(20), bars.TextColumn("{task.description}"), bars.TimeElapsedColumn()
    bar = bars.Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
    task = bar.add_task("", total=max(total, 1))

    def advance(done: int, line: str) -> None:
        bar.update(task, completed=done, description=line)
        if not screen.is_terminal:
            lines.tell(line)

    with bar:
        yield advance
