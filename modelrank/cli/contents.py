"""Sets the order of the commands in --help, and the headings under which they are listed."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

HEADINGS = {
    "Start here": ("demo", "init", "doctor", "plan", "run", "catch-up"),
    "Read the results": ("board", "versus", "serve", "explain", "export", "publish", "audit"),
    "Use the forecasts": ("consensus", "ask", "whatif"),
    "Write a strategy or a bot": ("strategy", "entrant", "compare", "replay"),
    "Operate the fleet": ("status", "logs", "pause", "resume", "markets", "venues", "window"),
    "Keep the ledger": ("backup", "restore", "move"),
    "The other benchmarks": ("grid", "arena"),
}
STRATEGY_HEADINGS: dict[str, tuple[str, ...]] = {
    "From an idea to a forecast": ("new", "check", "preview", "try"),
    "What is on record": ("list", "versions"),
}


class Contents(TyperGroup):
    """A group of commands whose --help lists them in the order and the sections of `headings`.

    A command that `headings` leaves out is still listed, under "Commands".
    """

    headings: dict[str, tuple[str, ...]] = HEADINGS

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        for heading, names in self.headings.items():
            for name in names:
                if isinstance(command := self.commands.get(name), TyperCommand | TyperGroup):
                    command.rich_help_panel = heading
                    self.commands[name] = self.commands.pop(name)


class StrategyContents(Contents):
    headings = STRATEGY_HEADINGS
