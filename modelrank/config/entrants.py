"""Settings for entrants that are more than one call to one model."""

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
# The two kinds of entrant whose whole cost cannot be seen: a service, and a bot that holds a key.
SERVICE = "service"
UNMETERED = "unmetered"
# The keys that go with each of the three kinds of entrant.
_KEYS = {
    "models": {"samples", "combine", "extremize", "research", "max_steps", "instructions"},
    "python": {"released", "cutoff", "max_steps", "timeout_seconds", "interpreter", "env"},
    "url": {"released", "cutoff", "api_key_env", "timeout_seconds"},
}
_FOR_ANY = {"name", "show_price", "version"}


def fault_at(location: tuple[int | str, ...], message: str) -> ValidationError:
    """For a validator that sees a whole table, so that the line of the faulty key is given."""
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
    """Its name on the boards."""
    models: tuple[str, ...] = ()
    """Names of `[[models]]`. Give this, `python` or `url`."""
    samples: int = Field(default=1, ge=1, le=MAX_MEMBERS)
    """How often each model is asked; 32 members at most."""
    combine: Literal["median", "mean"] = "median"
    """Percentiles always take the median."""
    extremize: float = Field(default=1.0, gt=0, le=10)
    """Multiplies the log odds of the result."""
    show_price: bool = True
    """False hides it. News and notes can still quote odds."""
    research: bool = False
    """Each member searches and reads. Its model must be able to call tools."""
    max_steps: int | None = Field(default=None, ge=1, le=10_000)
    """Uses of a tool by each member (6, at most 100), or a bot's calls (20 for each market)."""
    instructions: str | None = None
    """A file in the home. The mandate, the warning about outside text and the answer's form
    stay."""
    python: Annotated[str, AfterValidator(_reference)] | None = None
    """A bot as `module:name`: a class, an instance, or a function that makes one."""
    interpreter: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """The Python of the bot's own environment, such as `~/mybot/.venv/bin/python`."""
    env: tuple[Variable, ...] = ()
    """The variables with secrets that the bot may see. Its cost is then marked ‡."""
    url: Url | None = None
    """A bot's HTTP service."""
    api_key_env: Variable | None = None
    """The variable that holds the service's bearer token."""
    timeout_seconds: float = Field(default=180.0, gt=0, le=3600)
    """For a bot's whole attempt. Unless it is given, a Python bot has 60 more for each market
    after the first."""
    version: str | int | None = None
    """Change it to start a new record. Without it, any edit to a Python bot's code does."""
    _home: Path = PrivateAttr(default=Path())
    _instructions_as_saved: str | None = PrivateAttr(default=None)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [key for key in _KEYS if getattr(self, key)]
        if len(kinds) != 1:
            raise ValueError(f'"{self.name}" needs exactly one of models, python and url.')
        kind = kinds[0]
        if misplaced := self.model_fields_set - _FOR_ANY - _KEYS[kind] - {kind}:
            fault = f"means nothing for an entrant with {kind}. Remove it."
            raise fault_at((min(misplaced),), fault)
        if self.models and self.max_steps and not self.research:
            raise fault_at(("max_steps",), "needs research = true.")
        if self.research and self.steps > MAX_RESEARCH_STEPS:
            raise fault_at(
                ("max_steps",), f"must be at most {MAX_RESEARCH_STEPS} for a researcher."
            )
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
        """The most uses of a tool by a researcher in one attempt."""
        return self.max_steps or RESEARCH_STEPS

    def calls_for(self, markets: int) -> int:
        """The most calls that a Python bot may make for a brief of this many markets."""
        return self.max_steps or BOT_CALLS_A_MARKET * markets

    def seconds_for(self, markets: int) -> float:
        """The longest that a Python bot may take over a brief of this many markets."""
        if "timeout_seconds" in self.model_fields_set:
            return self.timeout_seconds
        return self.timeout_seconds + BOT_SECONDS_A_FURTHER_MARKET * (markets - 1)

    @property
    def interpreter_path(self) -> Path | None:
        """Links are not followed, since a virtual environment's Python is a link out of it."""
        if self.interpreter is None:
            return None
        # Unlike Path.expanduser, this leaves an unknown user's name as it is, and raises nothing.
        return (self.home / os.path.expanduser(self.interpreter)).absolute()  # noqa: PTH111

    @property
    def code_folders(self) -> list[Path]:
        """Where a bot's module is looked for, if it is not installed."""
        folders = [self.home.absolute(), self.home.absolute() / "strategies"]
        if (python := self.interpreter_path) and (python.parent.parent / "pyvenv.cfg").exists():
            folders.append(python.parent.parent.parent)
        return folders


@dataclass(frozen=True)
class Recipe:
    """A declared entrant with its members: one for each sample of each of its models."""

    rules: EntrantSettings
    members: tuple[ModelSettings, ...]
    # It has no cap of its own, while each of its models may.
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
        """The files whose edit starts a new record."""
        rules = self.rules
        if rules.python is None or rules.version is not None:
            return []
        return bot_code.code_files(rules.python, rules.code_folders)

    @property
    def setup(self) -> str | None:
        """Its members' setups, or a digest of a bot's present code. None if that is missing."""
        if self.rules.python and self.rules.version is None:
            return bot_code.digest(self.code_files)
        setups = {(member.model, member.setup) for member in self.members if member.setup}
        return "; ".join(f"{model}: {setup}" for model, setup in sorted(setups))

    @property
    def model(self) -> str:
        """What stands for a model id in the ledger. It changes with whatever shapes an answer."""
        return self._id_with(self.rules.instructions_text)

    @property
    def first_id(self) -> str:
        """The id under which release 0.1 stored it, when unseen spaces in its file counted."""
        return self._id_with(self.rules.instructions_as_saved)

    def _id_with(self, instructions: str | None) -> str:
        rules = self.rules
        shaping = {"combine", "extremize", "show_price", "python", "url", "version"}
        recipe = rules.model_dump(include=shaping, exclude_defaults=True)
        recipe["members"] = sorted(member.model for member in self.members)
        recipe["steps"] = rules.steps if rules.research else None
        recipe["instructions"] = instructions
        digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
        return f"{self.kind}:{digest[:8]}"


Competitor = ModelSettings | Recipe
"""The settings of any entrant of the pool."""
