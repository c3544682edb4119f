"""Chooses the folder for the demo's ledger, and builds the replay that runs there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from modelrank.config.errors import ModelRankError
from modelrank.config.models import Die, ModelSettings
from modelrank.config.panels import Panels
from modelrank.config.settings import Home, Settings
from modelrank.config.trading import Replay as ReplayRules
from modelrank.config.trading import Strategies, Wakeups
from modelrank.entrants.trial import throughput, trial_brief, trial_call
from modelrank.feeds.tape import read_tape
from modelrank.fleet.replay.inputs import SAMPLE_TAPE
from modelrank.fleet.replay.run import Replay
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger
from modelrank.router.router import Router
from modelrank.strategies.loader import read_bundled

# Every token takes time on a small CPU. So each market has one strategy, reasons are a few words,
# and there are no notes. Panels, which put each market to every model, are off unless `SHORT` turns
# them on.
BRIEF = Settings(
    offline=True,
    panels=Panels(enabled=False),
    strategies=Strategies(per_market=1),
    wakeup=Wakeups(reason_chars=30, notes_chars=0, allow_hold=False),
    replay=ReplayRules(concurrency=2),
)
SHORT_TAPE = Path(__file__).with_name("short.csv")
# The changes for the short demo, which puts markets to both models. With this seed, its few random
# draws of who bets choose each of the two.
SHORT = {"panels": Panels(horizon_days=366), "die": Die(seed=3)}


def demo_home(home: Home, *, chosen: bool) -> Home:
    """Returns the folder for the demo's data: `home` itself, or else its demo subfolder.

    `home` itself is used only if the user named it (`chosen`), and it has no models, database URL
    or ledger of its own. The demo does not take `home` unasked, since a ledger that holds a replay
    can never be used for live markets.
    """
    if chosen and not home.database_url and not home.settings().models and _is_free(home):
        return home
    return home.demo


def _is_free(home: Home) -> bool:
    """Returns whether the home has no ledger yet, or only one that the demo made."""
    if not home.ledger_file.exists():
        return True
    with Ledger(home.ledger_url) as ledger, ledger.read() as session:
        return meta.get(session, "demo") is not None


def clear(home: Home) -> None:
    _require_free(home)
    for path in home.path.glob(f"{home.ledger_file.name}*"):
        path.unlink()


def claim(home: Home, *, whole: bool) -> Ledger:
    """Opens the home's ledger, and marks it as the demo's, on the `whole` sample or a short one.

    A demo that has already begun keeps the questions that it began with.
    """
    _require_free(home)
    ledger = Ledger(home.ledger_url)
    with ledger.write() as session:
        meta.claim(session, "replay")
        if meta.get(session, "demo") is None:
            meta.put(session, "demo", "whole" if whole else "short")
    return ledger


def is_short(ledger: Ledger) -> bool:
    with ledger.read() as session:
        return meta.get(session, "demo") == "short"


def _require_free(home: Home) -> None:
    if not _is_free(home):
        raise ModelRankError(f"{home.ledger_file} is not the demo's. Give the demo another --home.")


def demo_replay(
    ledger: Ledger, pool: Sequence[ModelSettings], own: Settings, say: Callable[[str], None]
) -> Replay:
    settings = BRIEF.model_copy(update={"electricity": own.electricity})
    priced = tuple(_with_speed(Router(settings, ledger), model, say) for model in pool)
    settings = settings.model_copy(update={"models": priced})
    tape = SAMPLE_TAPE
    if is_short(ledger):
        tape = SHORT_TAPE
        settings = settings.model_copy(update=SHORT)
    return Replay(read_tape(tape), settings, read_bundled().checked(), ledger)


def _with_speed(router: Router, model: ModelSettings, say: Callable[[str], None]) -> ModelSettings:
    """Returns the model's settings with its speed in tokens a second, which sets its cost.

    The speed is measured once and stored, so that a resumed demo prices its calls as before.
    """
    key = f"tokens_per_second/{model.name}"
    with router.ledger.read() as session:
        speed = float(meta.get(session, key) or 0) or None
    brief = trial_brief(router)
    # The test prompt is made like the demo's own, which are short and have no news.
    brief = replace(brief, cards=brief.cards[:3], evidence=())
    if speed is None and (speed := throughput(trial_call(router, model, brief))):
        say(f"{model.name} runs at {speed:,.0f} tokens a second, which prices its electricity.")
        with router.ledger.write() as session:
            meta.put(session, key, str(speed))
    return model.model_copy(update={"tokens_per_second": speed})
