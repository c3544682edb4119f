"""Defines `modelrank strategy new`, `check`, `list` and `versions`.

A *mandate* is the Markdown file that defines a strategy. The module `preview` adds the commands
`preview` and `try` to the same group.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from modelrank.cli.contents import StrategyContents
from modelrank.cli.shared import AsJson, home_of, show, show_json, show_table, tell
from modelrank.config.clock import iso
from modelrank.config.errors import InputError
from modelrank.display.formats import figure

app = typer.Typer()
strategy_app = typer.Typer(
    name="strategy",
    help="Write, check, preview and try a strategy's mandate.",
    cls=StrategyContents,
    no_args_is_help=True,
)
app.add_typer(strategy_app)


@strategy_app.command()
def new(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Its subject. A bundled id copies that mandate.")],
    keywords: Annotated[
        str | None, typer.Option(help="Words of the questions it should get, between commas.")
    ] = None,
) -> None:
    """Start a mandate in the home's strategies folder, and print its path."""
    from modelrank.authoring.drafts import new_mandate

    path, copied = new_mandate(home_of(context), name, keywords)
    show(path)
    if copied:
        tell(f"This copy overrides the bundled mandate, which is now {path.stem}@bundled.")
    else:
        tell("The fleet leaves it alone until you set enabled: true.")
    tell(f"Edit it, then: modelrank strategy preview {path.stem}")


@strategy_app.command()
def check(
    context: typer.Context,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Files or ids. Default: all of the home's own.")
    ] = None,
) -> None:
    """Report every fault in mandates at once, and remember each valid version for `compare`."""
    from modelrank.authoring.drafts import doubts, read_named
    from modelrank.authoring.workspace import keep

    home = home_of(context)
    settings = home.settings()
    mandates, problems = read_named(home, settings, files or [])
    for mandate in mandates:
        keep(home, mandate)
        state = "enabled" if mandate.front.enabled else "disabled"
        show(f"{mandate.label} is valid: {state}, {mandate.front.schedule}.")
        for doubt in doubts(mandate, settings):
            tell(f"Warning: {mandate.path} {doubt}")
    if problems:
        raise InputError(problems)
    if not mandates:
        show(f"{home.strategies} has no mandates. `modelrank strategy new NAME` starts one.")


@strategy_app.command("list")
def list_all(context: typer.Context, as_json: AsJson = False) -> None:
    """List the mandates, the home's own last."""
    from modelrank.strategies.loader import load_mandates

    home = home_of(context)
    loaded = load_mandates(home.strategies, home.settings().strategies)
    rows = [
        {
            "id": mandate.id,
            "version": mandate.version,
            **mandate.front.model_dump(include={"title", "category", "schedule", "enabled"}),
            "bundled": not mandate.path.is_relative_to(home.strategies),
            "path": str(mandate.path),
        }
        for mandate in loaded.mandates.values()
    ]
    rows.sort(key=lambda row: not row["bundled"])
    if as_json:
        show_json({"strategies": rows})
    else:
        cells = (
            [
                *(row[name] for name in ("id", "version", "category", "schedule")),
                ("bundled" if row["bundled"] else "own") + ", disabled" * (not row["enabled"]),
            ]
            for row in rows
        )
        show_table(("Id", "Version", "Category", "Schedule", "From"), cells, left=5)
    loaded.checked()


@strategy_app.command()
def versions(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A mandate's id.")],
    as_json: AsJson = False,
) -> None:
    """Show each version of a mandate, with what it earned in this ledger."""
    from modelrank.authoring.results import history
    from modelrank.authoring.workspace import open_workspace

    with open_workspace(home_of(context)) as workspace:
        results, current = history(workspace, name.lower())
    if as_json:
        rows = [asdict(r) | {"since": r.since and iso(r.since)} for r in results]
        show_json({"current": current, "versions": rows})
        return
    headings = "Version", "Since", "Wakeups", "Bets", "Resolved", "Brier", "Price's", "n"
    cells = (
        [
            r.version + " *" * (r.version == current),
            f"{r.since:%Y-%m-%d}" if r.since else "never run",
            *map(figure, (r.wakeups, r.bets, r.resolved)),
            *(figure(score, ".3f") for score in (r.brier, r.market_brier)),
            figure(r.forecasts),
        ]
        for r in results
    )
    show_table(headings, cells, left=2)
    show("\n* The file as it is now. n: scored forecasts. Price's: the price's Brier score.")
    if len(results) > 1:
        show("Versions met different markets and models. For a fair test:")
        show(f"  modelrank compare {name}@{results[-2].version} {name}@{results[-1].version}")
