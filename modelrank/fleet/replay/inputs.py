"""Reads all that a replay needs, so that every fault is reported at once."""

from pathlib import Path

from modelrank.config.errors import InputError, Problem
from modelrank.config.settings import Home, Settings
from modelrank.feeds.forecastbench import read_forecastbench
from modelrank.feeds.records import Tape
from modelrank.feeds.tape import read_tape
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.mandate import Mandate

SAMPLE_TAPE = Path(__file__).with_name("sample.csv")


def read_inputs(
    home: Home, path: Path, seed: int | None = None
) -> tuple[Tape, Settings, dict[str, Mandate]]:
    problems: list[Problem] = []
    settings, tape = Settings(), Tape([], {})
    try:
        settings = home.settings()
    except InputError as error:
        problems += error.problems
    try:
        tape = read_forecastbench(path) if path.is_dir() else read_tape(path)
    except InputError as error:
        problems += error.problems
    mandates = {}
    if not tape.calls:  # recorded forecasts bring their own strategies
        loaded = load_mandates(home.strategies, settings.strategies)
        mandates, problems = loaded.mandates, problems + loaded.problems
    if problems:
        raise InputError(problems)
    if seed is not None:
        settings = settings.model_copy(
            update={"die": settings.die.model_copy(update={"seed": seed})}
        )
    return tape, settings, mandates
