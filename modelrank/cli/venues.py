"""Defines `modelrank venues sync`, which sends forecasts to Metaculus and orders to Manifold."""

import typer

from modelrank.cli.home import find_home
from modelrank.cli.shared import show
from modelrank.config.errors import ModelRankError

app = typer.Typer(
    name="venues", help="Send forecasts to Metaculus and orders to Manifold.", no_args_is_help=True
)
NONE_ON = "No venue is on. Add [venues.metaculus] or [venues.manifold] to modelrank.toml."


@app.command()
def sync() -> None:
    """Send forecasts to Metaculus and orders to Manifold once, without waiting for the schedule.

    Earlier submissions whose result is not known are looked up first.
    """
    from modelrank.fleet.startup import live_fleet
    from modelrank.ledger import health
    from modelrank.venues import reports, sync

    home = find_home()
    if not home.settings().venues.enabled:
        raise ModelRankError(NONE_ON)
    fleet = live_fleet(home)
    faults = []
    with fleet.ledger:
        for name, own in fleet.settings.venues.enabled.items():
            done = sync.sync(fleet.router, name, thorough=True)
            if done.idle:
                show(f"{name}: nothing is sent, since {done.idle}.")
                continue
            error = "; ".join(dict.fromkeys(done.faults)) or None
            # The result is recorded under the scheduled job's name, so that `status` shows the
            # latest pass whether the job or this command made it.
            with fleet.ledger.write() as session:
                health.report(session, "job", f"venue-{name}", fleet.clock.now(), error=error)
            mode = "" if own.submit else " (submit is off)"
            show(f"{name}{mode}: {reports.counted(done.changed) or 'nothing new'}")
            for item in done.changed:
                show(f"  {reports.line(item)}")
            faults += [f"{name}: {fault}" for fault in dict.fromkeys(done.faults)]
    if faults:
        raise ModelRankError("\n".join(faults))
