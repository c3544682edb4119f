"""Defines `modelrank demo`, which replays bundled questions with small local models."""

import os
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.board import print_board
from modelrank.cli.home import command_for, find_home, home_option
from modelrank.cli.replay import play
from modelrank.cli.shared import show, tell
from modelrank.config.errors import ModelRankError

if TYPE_CHECKING:
    from modelrank.fleet.replay.run import Progress

app = typer.Typer()
CAVEAT = (
    "Tiny models and past questions show the machinery and rank nobody. The questions are a "
    "model-written sample of real, settled events, with invented opening prices."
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
        bool, typer.Option("--again", help="Delete the last demo's ledger and start afresh.")
    ] = False,
    whole: Annotated[
        bool, typer.Option("--whole", help="All 200 sample questions, in place of a few.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="For the site. Default: a free one.")
    ] = 0,
) -> None:
    """Run the whole fleet on bundled questions with local models. It needs no key."""
    from modelrank.demo.pool import local_pool
    from modelrank.router.provider import load_litellm

    home = find_home()
    own = home.settings()
    chosen = bool(home_option.get() or os.environ.get("MODELRANK_HOME"))
    tell(CAVEAT)
    # LiteLLM is slow to import, so that is done while the models download and load.
    importing = threading.Thread(target=load_litellm)
    importing.start()
    with ExitStack() as open_to_the_end:
        with local_pool(model or (), own.offline, tell) as pool:
            importing.join()
            from modelrank.demo import run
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
        print_board(ledger, session.fleet.settings)
        show(f"\n{CAVEAT}")
        tell(NEXT_STEPS.format(demo=command_for(target)))
        if sys.stdin.isatty():
            tell(f"\nThe site stays at {url}. Press Ctrl-C to stop.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


@dataclass
class _FirstBet:
    """Watches a replay's steps, and announces the first bet unless one was already `seen`."""

    seen: bool

    def __call__(self, step: "Progress") -> None:
        if step.result and step.result.bets and not self.seen:
            self.seen = True
            tell(f"The first bet is placed. On the demo's clock it is {step.time:%Y-%m-%d}.")
