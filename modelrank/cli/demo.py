"""Defines `modelrank demo`, which replays bundled questions with small local models."""

import os
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.board import skill_cell
from modelrank.cli.home import command_for, find_home, home_option
from modelrank.cli.replay import play
from modelrank.cli.shared import now, say, show, show_table, tell
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, dollars
from modelrank.leaderboard import columns

if TYPE_CHECKING:
    from modelrank.fleet.replay.run import Progress
    from modelrank.leaderboard.board import Board

app = typer.Typer()
ABOUT_QUESTIONS = (
    "The demo puts a model-written sample of real, settled questions to small local models. The "
    "opening prices are invented."
)
ABOUT_SCORE = (
    "above 0, a model's probabilities were closer to the outcomes than the market's prices."
)
WHY_NO_PICK = (
    "These models get no pick. The questions were settled before they were trained, so a model "
    "could score by memory and not by forecasting. On open questions, ModelRank names the model "
    "to use, with its cost and how sure that is."
)
NEXT_STEPS = """
Next, after `. .venv/bin/activate` if you ran this through make:
1. Read every bet, prompt and reply:  {demo} serve
2. Put your own models to the test:   set a provider's key, then modelrank init
3. Write a strategy of your own:      modelrank strategy new NAME"""


@app.command()
def demo(
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model of your Ollama; repeat for more. Default: its two smallest."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Delete the last demo's results and start afresh.")
    ] = False,
    whole: Annotated[
        bool, typer.Option("--whole", help="All 200 sample questions, in place of 36.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The web site's port. Default: a free one.")
    ] = 0,
) -> None:
    """Run the strategies on bundled questions with local models. It needs no key."""
    from modelrank.demo.pool import local_pool
    from modelrank.router.provider import load_litellm

    home = find_home()
    own = home.settings()
    chosen = bool(home_option.get() or os.environ.get("MODELRANK_HOME"))
    tell(ABOUT_QUESTIONS)
    # LiteLLM is slow to import, so that is done while the models download and load.
    importing = threading.Thread(target=load_litellm)
    importing.start()
    with ExitStack() as open_to_the_end:
        with local_pool(model or (), own.offline, tell) as pool:
            importing.join()
            from modelrank.demo import run
            from modelrank.leaderboard.board import build_board, scope_of
            from modelrank.web.server import serving

            target = run.demo_home(home, chosen=chosen)
            if again:
                run.clear(target)
            ledger = open_to_the_end.enter_context(run.claim(target, whole=whole))
            if whole and run.is_short(ledger):
                raise ModelRankError("The last demo was the short one. Add --again to replace it.")
            session = run.demo_replay(ledger, pool, own, tell)
            url = open_to_the_end.enter_context(serving(target, port=port))
            if session.resumes_at:
                tell("Carrying on from the last demo. `modelrank demo --again` starts afresh.")
            tell(f"Watch it at {url}")
            play(
                session, target, session.estimate().calls, _FirstBet(seen=bool(session.resumes_at))
            )
        with ledger.read() as reading:
            scope = scope_of(reading, session.fleet.settings, now())
        _summarise(build_board(scope), questions=len(session.tape.endings))
        tell(NEXT_STEPS.format(demo=command_for(target)))
        if sys.stdin.isatty():
            tell(f"\nThe site stays at {url}. Press Ctrl-C to stop.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


def _summarise(board: "Board", questions: int) -> None:
    """Prints what happened in the demo, each model's results, and why none is recommended."""
    say(
        f"{count(len(board.models), 'model')} forecast {count(questions, 'settled question')}. In "
        f"each of {count(board.decisions, 'turn')}, one model was drawn to bet play money (mana) "
        f"on its answers. They placed {count(board.trades, 'bet')}, and used about "
        f"{dollars(board.bill_usd)} of electricity."
    )
    show()
    # With --whole, the models are not all asked the same questions, so each is scored only on the
    # turns for which it was drawn.
    gain = columns.SKILL
    on_panels = {row.model: row for row in board.forecasters.models}
    rows = []
    for row in board.models:
        if panel := on_panels.get(row.model):
            score = skill_cell(panel)
        else:
            score = f"{gain.text(row)} ({gain.ends(row.intervals.get(gain.field))})"
        rows.append([row.model, score, columns.BETS.text(row), columns.RESOLVED.text(row)])
    heading = columns.PANEL_SKILL if on_panels else gain
    show_table(("Model", heading, columns.BETS, "Mana won"), rows)
    show()
    say(f"{heading}: {ABOUT_SCORE}")
    show()
    say(WHY_NO_PICK)


@dataclass
class _FirstBet:
    """Watches a replay's steps, and announces the first bet unless one was already `seen`."""

    seen: bool

    def __call__(self, step: "Progress") -> None:
        if step.result and step.result.bets and not self.seen:
            self.seen = True
            tell(f"The first bet is placed. On the demo's clock it is {step.time:%Y-%m-%d}.")
