"""Defines `modelrank markets sync`, which fetches the markets that follow other exchanges."""

from typing import TYPE_CHECKING

import typer

from modelrank.cli.shared import home_of, markets_app, show
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import tallied

if TYPE_CHECKING:
    from modelrank.mirrors.sync import Synced

STEPS = ("opened", "followed", "halted", "proposed", "withdrawn")
NONE_ON = (
    "No mirror is on. Enable one under [mirrors] in modelrank.toml; with offline = true it also "
    "needs a url. `modelrank demo` needs no source."
)


@markets_app.command()
def sync(context: typer.Context) -> None:
    """Fetch the mirrored markets once: new ones, prices and outcomes."""
    from modelrank.fleet.startup import live_fleet
    from modelrank.mirrors.sync import NO_ANSWER, sync_mirrors

    fleet = live_fleet(home_of(context))
    with fleet.ledger:
        results = sync_mirrors(fleet.ledger, fleet.settings, fleet.clock)
    for synced in results:
        _show(synced)
    if not any(synced.answered for synced in results):
        raise ModelRankError(NO_ANSWER if results else NONE_ON)


def _show(synced: "Synced") -> None:
    done = ", ".join(f"{synced.done[step]:,} {step}" for step in STEPS)
    show(f"{synced.source}: {done if synced.answered else 'no answer'}")
    lines = {
        "filtered out": tallied(synced.filtered),
        "skipped": tallied(synced.skipped),
        "failed": synced.error,
        "left alone, as it asked, until": synced.rest_until and iso(synced.rest_until),
    }
    for label, text in lines.items():
        if text:
            show(f"  {label}: {text}")
