"""The home, which is the folder with a user's settings and data, and its modelrank.toml."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from modelrank.config.arena import Arena
from modelrank.config.entrants import Competitor, EntrantSettings, Recipe, fault_at
from modelrank.config.errors import ModelRankError
from modelrank.config.files import read_toml
from modelrank.config.grid import Grid
from modelrank.config.leaderboard import Leaderboard
from modelrank.config.mirrors import Mirrors
from modelrank.config.models import Budget, Die, Electricity, ModelSettings
from modelrank.config.panels import Panels
from modelrank.config.questions import Questions
from modelrank.config.running import Operations, Run, Site
from modelrank.config.section import Section, Source
from modelrank.config.sources import Evidence, Sources
from modelrank.config.trading import Calibration, Exchange, Replay, Sizing, Strategies, Wakeups
from modelrank.config.venues import Venues

_reading = Lock()


@dataclass(eq=False)
class _SettingsFile:
    """The file that settings were read from, with its latest valid content if it was edited.

    All copies of those settings share one instance.
    """

    path: Path
    stamp: tuple[int, int] | None = None
    edited: "Settings | None" = None

    def has_changed(self) -> bool:
        """Returns whether the file's time or size has changed since the last call."""
        found = self.path.stat()
        earlier, self.stamp = self.stamp, (found.st_mtime_ns, found.st_size)
        return self.stamp != earlier


class Settings(Section):
    offline: bool = False
    """If true, nothing is contacted except your models and the services for which you
    set a `url`.
    """
    models: tuple[ModelSettings, ...] = ()
    entrants: tuple[EntrantSettings, ...] = ()
    budget: Budget = Field(default_factory=Budget)
    die: Die = Field(default_factory=Die)
    electricity: Electricity = Field(default_factory=Electricity)
    exchange: Exchange = Field(default_factory=Exchange)
    strategies: Strategies = Field(default_factory=Strategies)
    wakeup: Wakeups = Field(default_factory=Wakeups)
    panels: Panels = Field(default_factory=Panels)
    calibration: Calibration = Field(default_factory=Calibration)
    sizing: Sizing = Field(default_factory=Sizing)
    replay: Replay = Field(default_factory=Replay)
    run: Run = Field(default_factory=Run)
    operations: Operations = Field(default_factory=Operations)
    mirrors: Mirrors = Field(default_factory=Mirrors)
    evidence: Evidence = Field(default_factory=Evidence)
    sources: Sources = Field(default_factory=Sources)
    questions: Questions = Field(default_factory=Questions)
    leaderboard: Leaderboard = Field(default_factory=Leaderboard)
    site: Site = Field(default_factory=Site)
    grid: Grid = Field(default_factory=Grid)
    arena: Arena = Field(default_factory=Arena)
    venues: Venues = Field(default_factory=Venues)
    forecastbench: Source = Field(default_factory=Source)
    _file: _SettingsFile | None = PrivateAttr(default=None)

    @field_validator("models")
    @classmethod
    def _names_differ(cls, models: tuple[ModelSettings, ...]) -> tuple[ModelSettings, ...]:
        names = [model.name for model in models]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f'has two entries named "{name}". Give each its own name.')
        return models

    @field_validator("entrants")
    @classmethod
    def _entrants_fit_the_models(
        cls, entrants: tuple[EntrantSettings, ...], info: ValidationInfo
    ) -> tuple[EntrantSettings, ...]:
        if "models" not in info.data:
            return entrants  # the models have faults of their own, which are reported
        models = [model.name for model in info.data["models"]]
        taken = set(models)
        for place, entrant in enumerate(entrants):
            if entrant.name in taken:
                raise fault_at((place, "name"), f'"{entrant.name}" is taken. Choose another.')
            taken.add(entrant.name)
            for name in entrant.models:
                if name not in models:
                    known = ", ".join(models) or "none"
                    fault = f'has "{name}", which is not among the [[models]]: {known}.'
                    raise fault_at((place, "models"), fault)
        return entrants

    @field_validator("venues")
    @classmethod
    def _venues_name_entrants(cls, venues: Venues, info: ValidationInfo) -> Venues:
        if "models" not in info.data or "entrants" not in info.data:
            return venues
        names = [entrant.name for entrant in (*info.data["models"], *info.data["entrants"])]
        for venue, own in venues.enabled.items():
            if own.entrant not in names:
                known = ", ".join(names) or "none"
                fault = f'"{own.entrant}" is no model or entrant. These are: {known}.'
                raise fault_at((venue, "entrant"), fault)
        return venues

    def latest(self) -> "Settings":
        """Returns these settings or, if their file has since been edited, its last valid content.

        Spending caps are read through this, so that an edit reaches work under way in any process.
        """
        if self._file is None:
            return self
        with _reading, suppress(OSError, ModelRankError):
            if self._file.has_changed():
                edited = read_toml(self._file.path, Settings)
                # A file with no model or bot is most likely empty because it is being saved.
                self._file.edited = edited if edited.pool else self._file.edited
        return self._file.edited or self

    @property
    def bot_names(self) -> list[str]:
        """Returns the names of the entrants that are the user's own Python code or HTTP service."""
        return [entrant.name for entrant in self.entrants if not entrant.models]

    @property
    def recipes(self) -> list[Recipe]:
        return [
            Recipe(rules, tuple(map(self.model_named, rules.models)) * rules.samples)
            for rules in self.entrants
        ]

    @property
    def pool(self) -> list[Competitor]:
        """Returns all that can be drawn to forecast: the competing models, then `[[entrants]]`."""
        return [*(model for model in self.models if model.compete), *self.recipes]

    def competitor_named(self, name: str) -> Competitor:
        """Returns the model or entrant of this name, even a model that does not compete."""
        known: list[Competitor] = [*self.models, *self.recipes]
        for competitor in known:
            if competitor.name == name:
                return competitor
        names = ", ".join(competitor.name for competitor in known) or "empty"
        raise ModelRankError(f'No model is named "{name}". The pool is: {names}.')

    def model_named(self, name: str) -> ModelSettings:
        for model in self.models:
            if model.name == name:
                return model
        if any(entrant.name == name for entrant in self.entrants):
            raise ModelRankError(f'"{name}" is one of the [[entrants]], and this needs a model.')
        pool = ", ".join(model.name for model in self.models) or "empty"
        raise ModelRankError(f'No model is named "{name}". The pool is: {pool}.')


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MODELRANK_", env_ignore_empty=True)

    home: Path = Path("~/.modelrank")
    cache: Path = Path("~/.cache/modelrank")
    database_url: str | None = None


@dataclass(frozen=True)
class Home:
    """A folder with the settings, the user's strategies and, by default, the ledger (database)."""

    path: Path
    database_url: str | None = None

    @classmethod
    def find(cls, path: Path | None = None) -> "Home":
        environment = Environment()
        return cls((path or environment.home).expanduser(), environment.database_url)

    @property
    def settings_file(self) -> Path:
        return self.path / "modelrank.toml"

    @property
    def strategies(self) -> Path:
        return self.path / "strategies"

    @property
    def ledger_file(self) -> Path:
        return self.path.absolute() / "ledger.db"

    @property
    def moved_file(self) -> Path:
        """Returns the path of the marker that `move` leaves once the ledger is in PostgreSQL."""
        return self.path / "ledger.moved"

    @property
    def ledger_url(self) -> str:
        if not self.database_url and self.moved_file.exists():
            raise ModelRankError(
                "This home's ledger was moved to PostgreSQL. Set MODELRANK_DATABASE_URL.\n"
                f"To use the SQLite file as it was left, delete {self.moved_file}."
            )
        return self.database_url or f"sqlite:///{self.ledger_file}"

    @property
    def demo(self) -> "Home":
        """Returns the home that the demo uses, unless the demo is given another."""
        return Home(self.path / "demo")

    def settings(self) -> Settings:
        if not self.settings_file.exists():
            return Settings()
        file = _SettingsFile(self.settings_file)
        file.has_changed()
        settings = read_toml(file.path, Settings)
        settings._file = file
        return settings


def cache_folder() -> Path:
    """Returns the folder for downloads. Everything in it can be fetched again."""
    return Environment().cache.expanduser()
