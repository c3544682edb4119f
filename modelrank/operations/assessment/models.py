"""Finds out whether there is a model to call, money to pay it, and anything usable from it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from modelrank.config.schedule import next_time
from modelrank.display.formats import count
from modelrank.operations.assessment.concern import (
    Concern,
    FleetFacts,
    Level,
    command,
    some,
    stalled,
    when,
)
from modelrank.operations.status import AT_ITS_CAP, ModelStatus
from modelrank.operations.waits import Wait, empty_budget, waiting_wakeups

CALLS_TO_JUDGE = 5
TRY_IT = "`modelrank doctor` tries it"
RAISE_A_CAP = (
    "An edit of modelrank.toml takes effect at once, and `modelrank plan` says what it buys."
)


def pool(facts: FleetFacts) -> Iterator[Concern]:
    """Finds that a strategy needs a model and none can be called."""
    competing = {entrant.name for entrant in facts.settings.pool}
    models = [model for model in facts.status.models if model.name in competing]
    if not facts.model_driven or any(_is_usable(model) for model in models):
        return
    if not models:
        # A running worker refuses settings that list no model, and keeps the models it had.
        if facts.status.live_workers:
            return
        remedy = "Add [[models]] to modelrank.toml, and check them with `modelrank doctor`."
        yield stalled("models", "The pool has no model.", "", remedy)
    elif all(model.paused for model in models):
        remedy = f"{_resume(models[0])} calls one back."
        yield stalled("models", "Every model is paused.", "", remedy)
    else:
        states = "; ".join(f"{model.name}: {model.state}" for model in models)
        remedy = (
            "`modelrank doctor` tries each, and `modelrank resume --model NAME` calls one back."
        )
        yield stalled("models", "No model is usable.", states, remedy)


def each_model(facts: FleetFacts) -> Iterator[Concern]:
    """Finds each model that is too expensive, is suspended for a while, keeps failing or has no
    known cost.
    """
    for model in facts.status.models:
        if not model.paused:
            yield from _model(model)


def _is_usable(model: ModelStatus) -> bool:
    """Returns whether a model can answer. One that has reached its daily spending cap still counts,
    since strategies wait until it may spend again.
    """
    return model.state in ("ready", AT_ITS_CAP) and not model.useless


def _model(model: ModelStatus) -> Iterator[Concern]:
    key = f"model:{model.name}"
    failed = model.errors + model.invalid
    try_or_pause = f"{TRY_IT}, and {command('pause', '--model', model.name)} stops paying it."
    if model.too_dear:
        yield Concern(key, model.too_dear, "`modelrank doctor` says what a call costs.")
    elif model.out_until and model.state != AT_ITS_CAP:
        cause = f"{model.name} sits out until {when(model.out_until)}: {model.out_reason}"
        yield Concern(key, cause, f"{TRY_IT}, and {_resume(model)} calls it back.")
    elif model.useless:
        yield Concern(key, f"{model.name} gives nothing usable: {model.useless}", try_or_pause)
    elif model.calls >= CALLS_TO_JUDGE and failed * 2 > model.calls:
        cause = f"{model.name} failed {failed} of {model.calls} calls: {model.last_error}"
        yield Concern(key, cause, try_or_pause)
    if model.unpriced:
        cause = f"{model.name} gave {model.unpriced} replies of unknown cost."
        yield Concern(f"price:{model.name}", cause, "`modelrank doctor` says what to set.")


def _resume(model: ModelStatus) -> str:
    return command("resume", "--model", model.name)


def waits_for_money(facts: FleetFacts) -> Iterator[Concern]:
    """Finds the limits that make strategies wait for money: the daily caps, and the pacing that
    spreads the budget over the day.
    """
    if facts.status.paused or not facts.model_driven:
        return
    held = waiting_wakeups(facts.session, facts.settings, facts.now)
    by_key: dict[str, list[str]] = defaultdict(list)
    for name in sorted(held.keys() & facts.model_driven):
        by_key[held[name].key].append(name)
    if empty := empty_budget(facts.session, facts.settings, facts.now):
        # While the day's budget can pay for no call at all, no other cap matters.
        yield _of_wait(facts, empty, sorted(held), stops_all=True)
        return
    for names in by_key.values():
        longest = max((held[name] for name in names), key=lambda wait: wait.until - wait.since)
        # A limit on the whole fleet stops all work once every strategy with markets to review is
        # waiting. The idle strategies are not counted.
        with_work = facts.model_driven
        if longest.key in ("budget", "pace"):
            with_work = with_work & facts.busy
        concern = _of_wait(facts, longest, names, stops_all=with_work <= held.keys())
        if concern.level == Level.NOTE and any(_misses_turn(facts, x, held[x]) for x in names):
            concern = replace(concern, level=Level.ATTENTION)
        yield concern


def _of_wait(facts: FleetFacts, wait: Wait, names: list[str], *, stops_all: bool) -> Concern:
    """Turns a wait for money into a concern. A short wait is only a note, since a fleet that is
    meant to spend its budget often waits a little.
    """
    headline = f"{wait.reason[0].upper()}{wait.reason[1:]} until {when(wait.until)}."
    waiting = f"{count(len(names), 'wakeup waits', 'wakeups wait')}: {some(names)}."
    cause = f"{headline} {waiting} {wait.message}" if names else f"{headline} {wait.message}"
    if wait.until - wait.since <= facts.patience:
        return Concern(wait.key, cause, RAISE_A_CAP, Level.NOTE)
    if stops_all:
        return Concern(wait.key, cause, RAISE_A_CAP, Level.WAITING, headline)
    return Concern(wait.key, cause, RAISE_A_CAP)


def _misses_turn(facts: FleetFacts, strategy: str, wait: Wait) -> bool:
    """Returns whether the strategy's next scheduled turn comes before its wait for money ends."""
    turn = facts.turns.get(f"wakeup/{strategy}")
    return turn is not None and next_time(turn.schedule, turn.task, wait.since) < wait.until
