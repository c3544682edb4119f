"""Defines `modelrank markets generate` and `markets queue`, for the questions that we generate."""

from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.shared import (
    AsJson,
    home_of,
    markets_app,
    reading,
    show,
    show_json,
    show_table,
    tell,
)
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError

if TYPE_CHECKING:
    from modelrank.questions.passes import Pass


@markets_app.command()
def generate(
    context: typer.Context,
    kinds: Annotated[
        list[str] | None, typer.Argument(help="Kinds of question, such as fred. Default: all.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Generate questions now, as the fleet does each night."""
    from modelrank.fleet.jobs.questions import generate_now
    from modelrank.fleet.startup import live_fleet
    from modelrank.questions.kinds import kind_modules

    home = home_of(context)
    known = list(kind_modules(home.settings()))
    wanted = [name.lower() for name in kinds or known]
    if unknown := [name for name in wanted if name not in known]:
        raise ModelRankError(f'No kind is named "{unknown[0]}". There are: {", ".join(known)}.')
    fleet = live_fleet(home)
    with fleet.ledger:
        passes = generate_now(fleet, wanted)
    if as_json:
        show_json(
            [
                {"kind": name, "state": _state(x), "opened": x.done, "skipped": x.skipped}
                for name, x in passes.items()
            ]
        )
    else:
        rows = [(name, _state(x), _reasons(x), x.done) for name, x in passes.items()]
        show_table(("Kind", "State", "Skipped", "Opened"), rows, left=3)
    states = {_state(tally) for tally in passes.values()}
    if states == {"off"} or ("failed" in states and not any(x.answered for x in passes.values())):
        raise ModelRankError("No source answered. `modelrank demo` needs none.")


@markets_app.command()
def queue(context: typer.Context, as_json: AsJson = False) -> None:
    """List the generated markets that wait for a person to decide them."""
    from modelrank.questions.resolving import touched_by_a_person, waiting

    with reading(context) as session:
        entries = [
            {
                "id": market.id,
                "question": market.question,
                "rule": market.description,
                "reason": "a person reopened it" if reopened else question.note,
                "cancel_at": None if reopened else iso(question.cancel_at.replace(microsecond=0)),
            }
            for question, market in waiting(session)
            for reopened in [touched_by_a_person(session, market.id)]
        ]
    if as_json:
        show_json(entries)
        return
    for entry in entries:
        show(f"{entry['id']}\n  {entry['question']}\n  Rule: {entry['rule']}")
        show(f"  Waits because: {entry['reason']}\n  Cancels: {entry['cancel_at'] or 'never'}\n")
    tell("Decide one with `modelrank markets resolve`." if entries else "Nothing waits.")


def _state(tally: "Pass") -> str:
    return "off" if tally.disabled else "failed" if tally.failed else "ok"


def _reasons(tally: "Pass") -> str:
    return "\n".join(x if n == 1 else f"{x} ({n})" for x, n in tally.skipped.most_common())
