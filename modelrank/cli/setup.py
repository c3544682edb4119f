"""Defines `modelrank init` and `doctor`, which write a user's first settings and test them."""

import sys
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from modelrank.cli.home import find_home, home_ledger
from modelrank.cli.shared import AsJson, show, show_json
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import dollars

if TYPE_CHECKING:
    from modelrank.operations.doctor.check import Check

app = typer.Typer()


@app.command()
def init() -> None:
    """Write a commented settings file, proposing models for the keys that are set."""
    from modelrank.config.secrets import secret
    from modelrank.config.starter import PROPOSALS, proposed_pool, starter_settings
    from modelrank.feeds.fred import KEY_PAGE
    from modelrank.strategies.loader import read_bundled

    home, pool = find_home(), proposed_pool()
    if home.settings_file.exists():
        raise ModelRankError(f"{home.settings_file} exists. Edit it, or move it away first.")
    home.strategies.mkdir(parents=True, exist_ok=True)
    bundled = read_bundled().checked().values()
    hosts = {urlsplit(feed).netloc for mandate in bundled for feed in mandate.front.feeds}
    home.settings_file.write_text(starter_settings(pool, hosts), encoding="utf-8")
    show(f"Wrote {home.settings_file}. No model was called.")
    if pool:
        show(f"Proposed pool: {', '.join(pool)}.")
    else:
        show(f"The pool is empty, since none of these is set: {', '.join(PROPOSALS)}.")
        show("Add a [[models]] entry; the file has examples.")
    if not secret(variable := home.settings().sources.fred.api_key_env):
        show(f"FRED often stalls without a key. Set {variable} to a free one from {KEY_PAGE}")
    cap = home.settings().budget.usd_per_day
    show(f"Next: `modelrank doctor` checks it, and `modelrank run` spends up to ${cap:g} a day.")


@app.command()
def doctor(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Make the paid test calls too.")] = False,
    alert: Annotated[bool, typer.Option("--alert", help="Send the webhook a test.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try the database and each model, price and source, and estimate dollars a day."""
    from modelrank.agents.context import Fleet
    from modelrank.operations.doctor.check import PRIVATE
    from modelrank.operations.doctor.examine import all_checks, examine
    from modelrank.operations.doctor.sharing import shareable
    from modelrank.operations.doctor.workload import workload_checks
    from modelrank.router.router import Router
    from modelrank.strategies.loader import load_mandates

    home = find_home()
    settings = home.settings()
    loaded = load_mandates(home.strategies, settings.strategies)
    findings = []

    def report(checks: list["Check"], *, pay: bool) -> None:
        for finding in examine(checks, pay=pay):
            findings.append(finding)
            if not as_json:
                took = "" if finding.seconds is None else f" ({finding.seconds:.1f} s)"
                detail = PRIVATE.sub(r"\1", finding.detail)
                show(f"{finding.result:<8} {finding.name}{took}: {detail}")

    with home_ledger() as ledger:
        fleet = Fleet(Router(settings, ledger), loaded.mandates)
        checks = all_checks(fleet, loaded, alert=alert)
        report(checks, pay=yes or _agrees(checks))
        # The workload is estimated last, since it uses what the trial calls cost.
        workload = workload_checks(fleet)
        report(workload, pay=False)
        checks += workload
    daily = sum(check.usd_per_day for check in checks)
    cap = settings.budget.usd_per_day
    if as_json:
        safe = partial(shareable, fleet=fleet, home=home.path)
        rows = [asdict(x) | {"name": safe(x.name), "detail": safe(x.detail)} for x in findings]
        show_json({"checks": rows, "usd_per_day": daily, "cap_usd": cap})
    else:
        _estimate(checks, daily, cap)
    if failed := sum(finding.result == "failed" for finding in findings):
        raise ModelRankError(f"Checks that failed: {failed} of {len(findings)}.")


def _agrees(checks: list["Check"]) -> bool:
    """Asks whether to make the paid checks. Returns False if none is paid or nobody can answer."""
    usd = sum(check.usd for check in checks)
    if not (usd and sys.stdin.isatty()):
        return False
    return typer.confirm(f"The paid trials cost at most {dollars(usd)}. Make them?", err=True)


def _estimate(checks: list["Check"], daily: float, cap: float) -> None:
    parts = [f"{check.name} {dollars(check.usd_per_day)}" for check in checks if check.usd_per_day]
    shares = f" ({', '.join(parts)})" if len(parts) > 1 else ""
    show(f"\nWith markets for every wakeup: about {dollars(daily)} a day{shares}.")
    held = ", so some work will wait" if daily > cap else ""
    show(f"The budget stops at {dollars(cap)} a day{held}.")
    show("`modelrank plan` says what each model would get, and when a verdict is likely.")
