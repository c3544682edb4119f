"""Whether there is a model to call, and whether each gives anything usable."""

from collections.abc import Iterator

from modelrank.operations.assessment.concern import Concern, FleetFacts, command, stalled, when
from modelrank.operations.status import AT_ITS_CAP, ModelStatus

CALLS_TO_JUDGE = 5
TRY_IT = "`modelrank doctor` tries it"


def pool(facts: FleetFacts) -> Iterator[Concern]:
    competing = {entrant.name for entrant in facts.settings.pool}
    models = [model for model in facts.status.models if model.name in competing]
    if not facts.model_driven or any(_is_usable(model) for model in models):
        return
    if not models:
        # A worker refuses an empty pool, and goes on with its last one.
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
    for model in facts.status.models:
        if not model.paused:
            yield from _model(model)


def _is_usable(model: ModelStatus) -> bool:
    """Returns whether a model can answer. One that is only at its cap can, since wakeups wait for
    it.
    """
    return model.state in ("ready", AT_ITS_CAP) and not model.useless


def _model(model: ModelStatus) -> Iterator[Concern]:
    key = f"model:{model.name}"
    failed = model.errors + model.invalid
    bench = f"{TRY_IT}, and {command('pause', '--model', model.name)} stops paying it."
    if model.too_dear:
        yield Concern(key, model.too_dear, "`modelrank doctor` says what a call costs.")
    elif model.out_until and model.state != AT_ITS_CAP:
        cause = f"{model.name} sits out until {when(model.out_until)}: {model.out_reason}"
        yield Concern(key, cause, f"{TRY_IT}, and {_resume(model)} calls it back.")
    elif model.useless:
        yield Concern(key, f"{model.name} gives nothing usable: {model.useless}", bench)
    elif model.calls >= CALLS_TO_JUDGE and failed * 2 > model.calls:
        cause = f"{model.name} failed {failed} of {model.calls} calls: {model.last_error}"
        yield Concern(key, cause, bench)
    if model.unpriced:
        cause = f"{model.name} gave {model.unpriced} replies of unknown cost."
        yield Concern(f"price:{model.name}", cause, "`modelrank doctor` says what to set.")


def _resume(model: ModelStatus) -> str:
    return command("resume", "--model", model.name)
