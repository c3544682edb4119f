"""Defines `modelrank compare`, which runs two strategies or settings on the same markets."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modelrank.cli.home import find_home
from modelrank.cli.shared import AsJson, quote, show, show_json, show_table, tell
from modelrank.cli.spending import EstimateOnly, NowAndThen, Yes, agree_to_pay, resumable
from modelrank.cli.strategy import ModelOption
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, dollars, figure, percent, span

if TYPE_CHECKING:
    from modelrank.authoring.comparison import Comparison

app = typer.Typer()
_FIGURES = {
    "resolved": ("Resolved mana", ",.0f"),
    "brier": ("Brier", ".4f"),
    "calibrated_brier": ("Calibrated Brier", ".4f"),
}
_VERDICTS = {"a": "A", "b": "B"}


@app.command()
def compare(
    a: Annotated[
        str,
        typer.Argument(
            help="A strategy (an id, a file, ID@VERSION or ID@bundled), "
            "or settings such as sizing.kelly_fraction=0.5,calibration.enabled=false."
        ),
    ],
    b: Annotated[
        str | None,
        typer.Argument(help="Likewise. Default: the settings in force, or the previous version."),
    ] = None,
    tape: Annotated[
        Path | None,
        typer.Option(
            help="A CSV of recorded markets or a ForecastBench folder. Default: your own history, "
            "or the bundled sample if that holds too few questions for the strategies."
        ),
    ] = None,
    model: ModelOption = None,
    all_markets: Annotated[
        bool, typer.Option("--all-markets", help="Include markets that these strategies miss.")
    ] = False,
    estimate: EstimateOnly = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Compare two strategies, or two bet-sizing or calibration settings, on the same markets."""
    from modelrank.authoring.comparing import prepare
    from modelrank.authoring.comparison import count_try, tries_caution
    from modelrank.authoring.workspace import open_workspace

    with (
        open_workspace(find_home()) as workspace,
        prepare(workspace, a, b, tape, model, all_markets=all_markets) as comparison,
    ):
        for notice in comparison.notices:
            tell(notice)
        if estimate:
            return
        agree_to_pay(unless=yes or not comparison.bill)
        failed = _play(comparison)
        result = asdict(comparison.result())
        calls, usd = comparison.bill.spent() if comparison.bill else (0, 0.0)
        tried = count_try(workspace.ledger, comparison.source, comparison.names)
    each = zip("ab", comparison.names, result.pop("bets"), result.pop("weaknesses"), strict=True)
    sides = {
        side: {"name": name, "bets": bets, "failed_wakeups": failed[side], "to_mend": to_mend}
        for side, name, bets, to_mend in each
    }
    report: dict[str, Any] = {**sides, **result, "calls": calls, "cost_usd": usd, "tries": tried}
    if as_json:
        show_json(report)
    else:
        _draw(report, workspace.settings.leaderboard.min_groups)
        if comparison.bill:  # a change of settings changes no forecast
            _draw_weaknesses(report["b"]["to_mend"])
    if caution := tries_caution(tried):
        tell(f"\n{caution}")


def _play(comparison: "Comparison") -> Counter[str]:
    """Runs the comparison, and returns how many prompts got no answer for each of "a" and "b"."""
    wakeups = 0
    failed, errors = Counter[str](), Counter[str]()
    lines = NowAndThen()
    with resumable():
        for step in comparison.run():
            wakeups += 1
            if step.error:
                failed[step.side] += 1
                errors[step.error] += 1
            lines.tell(f"{count(wakeups, 'wakeup')}, {failed.total():,} failed")
    for error, number in errors.most_common(3) if comparison.bill else ():
        tell(f"{number:,} of {count(wakeups, 'wakeup')} failed: {error}")
    if wakeups == failed.total():
        raise ModelRankError("No wakeup gave a forecast, so there is nothing to compare.")
    return failed


def _draw(report: dict[str, Any], min_groups: int) -> None:
    for side in "ab":
        name, bets, failed, _ = report[side].values()
        traded = "" if bets is None else f"bets {bets:,}, "
        show(f"{side.upper()}: {name} ({traded}failed wakeups {failed:,})")
    show()
    headings = "", "A", "B", "B - A", "95% interval", "Better"
    show_table(headings, (_row(*_FIGURES[name], row) for name, row in report["figures"].items()))
    show()
    groups = report["figures"]["brier"]["groups"]
    show(f"Both sides made {report['forecasts']:,} scored forecasts, in {groups:,} groups.")
    show(f"A lower Brier score is better. The price's is {figure(report['market_brier'], '.4f')}.")
    if any(row["verdict"] == "too early" for row in report["figures"].values()):
        show(f"Too early: a verdict needs {min_groups} resolved groups of related markets.")
    show(f"Cost: {dollars(report['cost_usd'])} for {report['calls']:,} new calls.")


def _draw_weaknesses(found: dict[str, Any]) -> None:
    show("\nWhat to mend in B")
    for sentence in found["summary"]:
        show(sentence)
    if found["misses"]:
        show("\nIt lost most against the price on these:")
    for miss in found["misses"]:
        said, price = percent(miss["probability"]), percent(miss["price"])
        show(f"\n{' '.join(miss['question'].split())}")
        show(f"  It said {said} against a price of {price}, and the outcome was {miss['outcome']}.")
        if miss["reason"]:
            quote(miss["reason"])


def _row(title: str, form: str, row: dict[str, Any]) -> list[str]:
    return [
        title,
        *(figure(row[side], f"z{form}") for side in "ab"),
        figure(row["difference"], f"+z{form}"),
        span(row["interval"], f"+z{form}"),
        _VERDICTS.get(row["verdict"], row["verdict"]),
    ]
