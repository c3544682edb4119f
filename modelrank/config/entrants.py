"""Settings for the competitors other than plain models, which are declared under `[[entrants]]`.

Such an entrant is a combination of models, a Python bot, or a bot behind an HTTP service. A
*member* of a combination is one sample from one of its models. A *record* is the history that an
entrant's answers are credited to, and a change to what shapes its answers starts a new one.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from modelrank.config import bot_code
from modelrank.config.dates import Dated
from modelrank.config.errors import InputError
from modelrank.config.files import as_typed, read_text
from modelrank.config.models import ModelSettings
from modelrank.config.section import Url, Variable

MAX_MEMBERS = 32
MAX_INSTRUCTIONS_BYTES = 20_000
RESEARCH_STEPS = 6
MAX_RESEARCH_STEPS = 100
BOT_CALLS_A_MARKET = 20
BOT_SECONDS_A_FURTHER_MARKET = 60
# The two kinds of bot whose whole cost cannot be seen: an HTTP service, and a Python bot that has
# API keys of its own.
SERVICE = "service"
UNMETERED = "unmetered"
# The settings that an `[[entrants]]` table may have besides `models`, `python` or `url`.
_KEYS = {
    "models": {"samples", "combine", "extremize", "research", "max_steps", "instructions"},
    "python": {"released", "cutoff", "max_steps", "timeout_seconds", "interpreter", "env"},
    "url": {"released", "cutoff", "api_key_env", "timeout_seconds"},
}
_FOR_ANY = {"name", "show_price", "version"}
# A change to any other setting, a newly added one too, gives the entrant a new leaderboard row.
_NOT_SHAPING = {
    "name",
    "released",
    "cutoff",
    "interpreter",
    "env",
    "api_key_env",
    "timeout_seconds",
}
# `Recipe` digests what these settings amount to, such as a file's text and not its path.
_DIGESTED_APART = {"models", "samples", "research", "max_steps", "instructions"}


def fault_at(location: tuple[int | str, ...], message: str) -> ValidationError:
    """Returns a validation error for the key at `location`.

    A validator of a whole table raises it so that the user is told the line of the faulty key.
    """
    context = {"error": ValueError(message)}
    return ValidationError.from_exception_data(
        "entrants", [{"type": "value_error", "loc": location, "input": None, "ctx": context}]
    )


def _reference(text: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", text) or ".py:" in text:
        raise ValueError(f'must look like "mybot:Bot", for Bot in mybot.py, not "{text:.60}".')
    return text


class EntrantSettings(Dated):
    name: str = Field(min_length=1, max_length=100)
    """The entrant's name on the leaderboards and in commands."""
    models: tuple[str, ...] = ()
    """The names of the `[[models]]` whose answers this entrant combines. Give exactly one of
    `models`, `python` and `url`.
    """
    samples: int = Field(default=1, ge=1, le=MAX_MEMBERS)
    """How many times each of the entrant's models is asked. Models times samples may be
    at most 32.
    """
    combine: Literal["median", "mean"] = "median"
    """How the models' probabilities are combined into one: by their `median` or their `mean`.
    Forecasts of a number or a date always use the median.
    """
    extremize: float = Field(default=1.0, gt=0, le=10)
    """The factor by which the log odds of the combined probability are multiplied. Above 1, it
    moves the probability away from 50%.
    """
    show_price: bool = True
    """Whether this entrant is shown the market's price. Even if false, news and the strategy's
    notes can still quote odds.
    """
    research: bool = False
    """Whether each of the entrant's models may search the web and read pages before it answers. The
    models must be able to call tools.
    """
    max_steps: int | None = Field(default=None, ge=1, le=10_000)
    """With `research`, the most times that each model may use a tool for one answer: 6 if unset,
    and at most 100. For a Python bot, the most model calls for one answer: 20 for each market if
    unset.
    """
    instructions: str | None = None
    """The path, from the home folder, of a text file with your own instructions for the models. The
    prompt still includes the strategy's own text, the warning not to obey text from outside
    sources, and the format of the answer.
    """
    python: Annotated[str, AfterValidator(_reference)] | None = None
    """A [Python bot](bots.md), written as `module:name`. The name may be a class, an instance, or a
    function that makes one.
    """
    interpreter: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """The Python that runs the bot, if it has an environment of its own, such as
    `~/mybot/.venv/bin/python`.
    """
    env: tuple[Variable, ...] = ()
    """The names of the environment variables with secrets that a Python bot may see. With its own
    keys a bot can spend unseen, so its cost is then marked ‡ on the leaderboard.
    """
    url: Url | None = None
    """The address of a bot that runs as an HTTP service."""
    api_key_env: Variable | None = None
    """The environment variable that holds the bearer token for the service at `url`."""
    timeout_seconds: float = Field(default=180.0, gt=0, le=3600)
    """How long a bot may take over one whole answer. If you leave this unset, a Python bot gets 60
    more seconds for each market after the first.
    """
    version: str | int | None = None
    """A label of your choice. Changing it gives the entrant a new row on the leaderboard, scored
    from scratch. If it is unset, any edit to a Python bot's code does so.
    """
    _home: Path = PrivateAttr(default=Path())
    _instructions_as_saved: str | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [key for key in _KEYS if getattr(self, key)]
        if len(kinds) != 1:
            raise ValueError(f'"{self.name}" needs exactly one of: {", ".join(_KEYS)}.')
        kind = kinds[0]
        if misplaced := self.model_fields_set - _FOR_ANY - _KEYS[kind] - {kind}:
            fault = f"means nothing for an entrant with {kind}. Remove it."
            raise fault_at((min(misplaced),), fault)
        if self.models and self.max_steps and not self.research:
            raise fault_at(("max_steps",), "needs research = true.")
        if self.research and self.steps > MAX_RESEARCH_STEPS:
            fault = f"must be at most {MAX_RESEARCH_STEPS} for a researcher."
            raise fault_at(("max_steps",), fault)
        if len(self.models) * self.samples > MAX_MEMBERS:
            raise fault_at(("samples",), f"would make more than {MAX_MEMBERS} members.")
        return self

    @model_validator(mode="after")
    def _read_instructions(self, info: ValidationInfo) -> Self:
        self._home = (info.context or {}).get("folder", self._home)
        if self.instructions is None:
            return self
        try:
            text = read_text(self._home / self.instructions, MAX_INSTRUCTIONS_BYTES)
        except InputError as fault:
            raise fault_at(("instructions",), f"cannot be used. {fault}") from None
        if not text.strip():
            raise fault_at(("instructions",), f"names an empty file, {self.instructions}.")
        self._instructions_as_saved = text.strip()
        return self

    @property
    def home(self) -> Path:
        return self._home

    @property
    def instructions_text(self) -> str | None:
        return self._instructions_as_saved and as_typed(self._instructions_as_saved).strip()

    @property
    def instructions_as_saved(self) -> str | None:
        return self._instructions_as_saved

    @property
    def steps(self) -> int:
        """Returns the most times that a researching model may use a tool for one answer."""
        return self.max_steps or RESEARCH_STEPS

    def calls_for(self, markets: int) -> int:
        """Returns the most model calls that a Python bot may make to answer this many markets."""
        return self.max_steps or BOT_CALLS_A_MARKET * markets

    def seconds_for(self, markets: int) -> float:
        """Returns the longest that a Python bot may take to answer this many markets."""
        if "timeout_seconds" in self.model_fields_set:
            return self.timeout_seconds
        return self.timeout_seconds + BOT_SECONDS_A_FURTHER_MARKET * (markets - 1)

    @property
    def interpreter_path(self) -> Path | None:
        """Returns the absolute path of the bot's own Python, or None if none is set.

        Symbolic links are not followed, since a virtual environment's Python links out of it.
        """
        if self.interpreter is None:
            return None
        # Unlike Path.expanduser, this leaves an unknown user's name as it is, and raises nothing.
        return (self.home / os.path.expanduser(self.interpreter)).absolute()  # noqa: PTH111

    @property
    def code_folders(self) -> list[Path]:
        """Returns the folders in which a bot's module is looked for, if it is not installed."""
        folders = [self.home.absolute(), self.home.absolute() / "strategies"]
        if (python := self.interpreter_path) and (python.parent.parent / "pyvenv.cfg").exists():
            folders.append(python.parent.parent.parent)
        return folders


@dataclass(frozen=True)
class Recipe:
    """A competitor from `[[entrants]]`: a combination of models, or a bot.

    `members` lists each of its models once for every time that it is asked. A bot has none.
    """

    rules: EntrantSettings
    members: tuple[ModelSettings, ...]
    # A recipe has no daily spending cap of its own, although each of its models may have one.
    usd_per_day: ClassVar[None] = None

    @property
    def name(self) -> str:
        return self.rules.name

    @property
    def is_local(self) -> bool:
        return bool(self.members) and all(member.is_local for member in self.members)

    @property
    def kind(self) -> str:
        if self.rules.url:
            return SERVICE
        if self.rules.python:
            return UNMETERED if self.rules.env else "python"
        if self.rules.research:
            return "researcher"
        return "ensemble" if len(self.members) > 1 else "recipe"

    @property
    def code_files(self) -> list[Path]:
        """Returns a Python bot's source files, an edit to which gives it a new leaderboard row.

        It returns none if the user sets `version`, which then marks the changes instead.
        """
        rules = self.rules
        if rules.python is None or rules.version is not None:
            return []
        return bot_code.code_files(rules.python, rules.code_folders)

    @property
    def setup(self) -> str | None:
        """Returns the `params` that shape its models' answers, or a digest of a Python bot's code.

        It returns None if the bot's code cannot be found.
        """
        if self.rules.python and self.rules.version is None:
            return bot_code.digest(self.code_files)
        setups = {(member.model, member.setup) for member in self.members if member.setup}
        return "; ".join(f"{model}: {setup}" for model, setup in sorted(setups))

    @property
    def model(self) -> str:
        """Returns the id that the ledger stores in place of a model id.

        It contains a digest of the entrant's settings, so it changes with any that shapes an
        answer.
        """
        return self._id_with(self.rules.instructions_text)

    @property
    def first_id(self) -> str:
        """Returns the id that release 0.1 gave this entrant, so that its past results are found.

        That release digested the instructions with their invisible differences, such as trailing
        spaces.
        """
        return self._id_with(self.rules.instructions_as_saved)

    def _id_with(self, instructions: str | None) -> str:
        rules = self.rules
        recipe = rules.model_dump(exclude=_NOT_SHAPING | _DIGESTED_APART, exclude_defaults=True)
        recipe["members"] = sorted(member.model for member in self.members)
        recipe["steps"] = rules.steps if rules.research else None
        recipe["instructions"] = instructions
        digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
        return f"{self.kind}:{digest[:8]}"


Competitor = ModelSettings | Recipe
"""The settings of anything that competes: a model, a combination of models, or a bot."""
