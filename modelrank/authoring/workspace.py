"""Finds an author's settings, strategy files (mandates) and their earlier versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import select

from modelrank.config.entrants import Competitor
from modelrank.config.errors import ModelRankError, did_you_mean
from modelrank.config.files import read_text
from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Home, Settings
from modelrank.fleet.startup import NO_MODELS, require_models
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import MandateVersion
from modelrank.router import prices
from modelrank.strategies import loader
from modelrank.strategies.mandate import MAX_BYTES, Mandate, parse_mandate, read_mandate


@dataclass(frozen=True)
class Workspace:
    home: Home
    settings: Settings
    ledger: Ledger

    @cached_property
    def loaded(self) -> loader.Loaded:
        return loader.load_mandates(self.home.strategies, self.settings.strategies)

    def mandate(self, reference: str) -> Mandate:
        """Returns the strategy named by an id, a file, id@version or id@bundled."""
        if reference.lower().endswith(".md"):
            return read_mandate(Path(reference).expanduser(), self.home.path)
        name, _, version = reference.lower().partition("@")
        if version:
            return self._version(name, version)
        if found := self.loaded.named(name):
            return found
        advice = did_you_mean(name, self.loaded.mandates) or "See `modelrank strategy list`."
        raise ModelRankError(f'No mandate has the id "{name}". {advice}')

    def fleet_with(self, mandate: Mandate) -> dict[str, Mandate]:
        """Returns all the strategies that would compete for markets if this one were enabled."""
        if broken := ", ".join(sorted(self.loaded.broken - {mandate.id})):
            log.warning(f"Left out as broken: {broken}. See `modelrank strategy check`.")
        return self.loaded.mandates | {mandate.id: mandate.altered(enabled=True)}

    def entrant(self, name: str | None) -> Competitor:
        """Returns the named model or bot, or else the cheapest model, or else the first bot."""
        if name is not None:
            return self.settings.competitor_named(name)
        require_models(self.settings)
        return self.model(None) if self.settings.models else self.settings.pool[0]

    def model(self, name: str | None) -> ModelSettings:
        """Returns the named model, or else the cheapest."""
        if name is not None:
            return self.settings.model_named(name)
        if not self.settings.models:
            raise ModelRankError(NO_MODELS)
        return min(
            self.settings.models, key=lambda m: prices.budget_price(m, self.settings).of(4, 1)
        )

    def alone(self, model: ModelSettings) -> Settings:
        """Returns the settings with this model as the only one that competes."""
        competing = model.model_copy(update={"compete": True})
        return self.settings.model_copy(update={"models": (competing,), "entrants": ()})

    def versions(self, name: str) -> dict[str, str]:
        """Returns the text of each version of a strategy that was run, checked or tried.

        The newest comes last.
        """
        query = select(MandateVersion.time, MandateVersion.version, MandateVersion.text)
        with self.ledger.read() as session:
            known = list(session.exec(query.where(MandateVersion.strategy == name)))
        for path in _kept_in(self.home).glob("*@*.md"):
            owner, _, version = path.stem.partition("@")
            if owner == name:
                used = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                known.append((used, version, read_text(path, MAX_BYTES)))
        latest = {version: (time, text) for time, version, text in sorted(known)}
        return {version: latest[version][1] for version in sorted(latest, key=latest.__getitem__)}

    def rival(self, mandate: Mandate) -> Mandate:
        """Returns another version of this strategy, to compare it with.

        That is the version in force if it differs, else the latest other, else the bundled one.
        """
        current = self.loaded.mandates.get(mandate.id)
        if current and current.version != mandate.version:
            return current
        if others := [v for v in self.versions(mandate.id) if v != mandate.version]:
            return self._version(mandate.id, others[-1])
        bundled = loader.read_bundled().mandates.get(mandate.id)
        if bundled and bundled.version != mandate.version:
            return bundled
        raise ModelRankError(
            f'No other version of "{mandate.id}" is known. Name a second mandate to compare with, '
            "or run `modelrank strategy check` before your next edit."
        )

    def _version(self, name: str, wanted: str) -> Mandate:
        if wanted == "bundled":
            if found := loader.read_bundled().mandates.get(name):
                return found
            raise ModelRankError(f'No bundled mandate has the id "{name}".')
        texts, current = self.versions(name), self.loaded.mandates.get(name)
        if current:
            texts[current.version] = current.text
        fitting = [version for version in texts if version.startswith(wanted)]
        if len(fitting) != 1:
            raise ModelRankError(
                f'"{name}@{wanted}" fits {len(fitting)} versions, and must fit one. '
                f"Known: {', '.join(texts) or 'none'}."
            )
        # The file's name supplies a missing id or title, and its folder an algorithm's module.
        path = current.path if current else self.home.strategies / f"{name}.md"
        return parse_mandate(texts[fitting[0]], path, self.home.path)


def keep(home: Home, mandate: Mandate) -> None:
    """Saves this version of a strategy, so that `compare` can use it once the file has changed."""
    try:
        _kept_in(home).mkdir(parents=True, exist_ok=True)
        (_kept_in(home) / f"{mandate.label}.md").write_text(mandate.text, encoding="utf-8")
    except OSError as fault:  # a mandate can still be checked in a read-only home
        log.warning(f"{mandate.label} cannot be remembered: {fault.strerror}.")


def _kept_in(home: Home) -> Path:
    return home.path / "versions"


@contextmanager
def open_workspace(home: Home) -> Iterator[Workspace]:
    settings = home.settings()
    with Ledger(home.ledger_url) as ledger:
        yield Workspace(home, settings, ledger)


@contextmanager
def scratch_ledger() -> Iterator[Ledger]:
    with (
        TemporaryDirectory(prefix="modelrank-") as folder,
        Ledger(Home(Path(folder)).ledger_url) as ledger,
    ):
        yield ledger
