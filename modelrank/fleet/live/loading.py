"""Loads the settings and the strategies' files for a worker, and reloads them when they change."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy.exc import SQLAlchemyError
from sqlmodel import Session, col, delete

from modelrank.agents.context import Fleet
from modelrank.config.clock import Clock
from modelrank.config.logs import log
from modelrank.config.settings import Home, Settings
from modelrank.fleet import startup
from modelrank.fleet.jobs import Job, JobSource, all_jobs
from modelrank.ledger import health
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Health
from modelrank.router import availability
from modelrank.router.costly_calls import cap_warnings
from modelrank.router.prices import price_warnings
from modelrank.router.router import Router
from modelrank.strategies.loader import Loaded, load_mandates
from modelrank.strategies.mandate import default_id

Stamp = dict[Path, tuple[int, int]]


@dataclass(frozen=True)
class FleetSetup:
    """The fleet and the jobs that were built from one reading of the settings and strategy files.

    Work that has begun keeps the setup that it began with. `fleet` spreads the budget over the day,
    while `unpaced` is the same fleet without that limit.
    """

    fleet: Fleet
    unpaced: Fleet
    jobs: dict[str, Job]

    @property
    def strategies(self) -> dict[str, str]:
        """Returns the schedule of each enabled strategy, by the strategy's id."""
        return startup.schedules(self.fleet)

    @cached_property
    def digest(self) -> str:
        return startup.files_digest(self.fleet)


class Loader:
    """Keeps `setup` in step with the user's files. After a bad edit, the last good ones stay."""

    def __init__(
        self, home: Home, ledger: Ledger, clock: Clock, more_jobs: Sequence[JobSource], once: bool
    ) -> None:
        self._once = once
        self._more_jobs = more_jobs
        self._home = home
        self._ledger = ledger
        self._clock = clock
        self._warned: set[str] = set()
        settings = home.settings()
        self._read = self._seen = self._stamp(settings)
        self.setup = self._load(settings, None)

    def refresh(self) -> None:
        """Reloads changed files once they look the same twice in a row, so none is half saved."""
        before, self._seen = self._seen, self._stamp(self.setup.fleet.settings)
        if self._seen != before or self._seen == self._read:
            return
        last = self.setup.fleet
        if fault := self._reload(self._home.settings):
            # A fault in the settings file must not hold back a change to a strategy's file.
            self._reload(lambda: last.settings, fault)
        changes = _differences("", _described(last), _described(self.setup.fleet))
        log.info("reloaded", changes="; ".join(changes) or "none")
        self._read = self._seen

    def restore_roster(self) -> None:
        """Writes our entrants and strategies to the ledger again, if others have replaced them.

        It does so only if no running worker uses the files from which those others came.
        """
        with self._ledger.read() as session:
            displaced = startup.is_displaced(session, self.setup.digest)
        if displaced:
            with self._ledger.write() as session:
                startup.enrol(session, self.setup.fleet, "live", self._broken)
            # The worker rebuilds its timetable whenever `setup` is a different object.
            self.setup = replace(self.setup)

    def _reload(self, settings: Callable[[], Settings], fault: str | None = None) -> str | None:
        """Loads a new setup with these settings, and returns None, or why that failed.

        `fault` is the error in the settings file, if the last good settings are being used instead.
        """
        try:
            self.setup = self._load(settings(), self.setup, fault)
        except SQLAlchemyError:
            raise  # The files are not at fault, so the next tick reads them again.
        except Exception as error:
            log.warning(f"{error} The last good settings stay in force.")
            with self._ledger.write() as session:
                self._report(session, "settings", str(error))
            return str(error)
        return None

    def _report(
        self, session: Session, files: str, fault: str | None, detail: dict[str, str] | None = None
    ) -> None:
        session.exec(delete(Health).where(col(Health.kind) == "files", col(Health.name) == files))
        if fault:
            health.report(session, "files", files, self._clock.now(), error=fault, detail=detail)

    def _stamp(self, settings: Settings) -> Stamp:
        stamp = {}
        named = [self._home.path / x.instructions for x in settings.entrants if x.instructions]
        named += [file for recipe in settings.recipes for file in recipe.code_files]
        for path in [self._home.settings_file, *named, *self._home.strategies.rglob("*")]:
            with suppress(OSError):
                found = path.stat()
                stamp[path] = found.st_mtime_ns, found.st_size
        return stamp

    def _load(
        self, settings: Settings, last: FleetSetup | None, fault: str | None = None
    ) -> FleetSetup:
        loaded = load_mandates(self._home.strategies, settings.strategies)
        if last:
            _keep_last_good(loaded, last.fleet, settings)
        fronts = [m.front for m in loaded.mandates.values() if m.front.enabled]
        if any(front.algorithm is None for front in fronts):
            startup.require_models(settings)
        router = Router(settings, self._ledger, self._clock, self._clock)
        fleet = Fleet(router, loaded.mandates)
        jobs = {job.name: job for job in all_jobs(settings, self._more_jobs)}
        with self._ledger.write() as session:
            if self._once:
                startup.refuse_displacing(session, self._home, fleet)
            startup.enrol(session, fleet, "live", loaded.broken)
            availability.recall_with_keys(session, settings)
            health.forget_failed_jobs(session, but=jobs)
            self._report(session, "settings", fault)
            faults = " ".join(map(str, loaded.problems))
            self._report(session, "mandates", faults, _faults_by_strategy(loaded))
        self._broken: Collection[str] = loaded.broken
        money = [*price_warnings(settings), *cap_warnings(settings)]
        self._warn([*map(str, loaded.problems), *money, *_idle_limits(settings)])
        return FleetSetup(Fleet(replace(router, paced=True), loaded.mandates), fleet, jobs)

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                log.warning(warning)
        self._warned = set(warnings)


def _keep_last_good(loaded: Loaded, last: Fleet, settings: Settings) -> None:
    faulty = {problem.file for problem in loaded.problems}
    for name, mandate in last.mandates.items():
        broken = mandate.path in faulty or name in loaded.broken
        if broken and name not in settings.strategies.disabled:
            loaded.mandates.setdefault(name, mandate)
    loaded.mandates = dict(sorted(loaded.mandates.items()))


def _faults_by_strategy(loaded: Loaded) -> dict[str, str]:
    """Returns the faults in the strategies' files, by strategy id.

    A file that has never loaded gets the id that its file name implies.
    """
    ids = {mandate.path: name for name, mandate in loaded.mandates.items()}
    found: dict[str, list[str]] = {}
    for problem in loaded.problems:
        if (path := Path(problem.file)).suffix.lower() == ".md":
            found.setdefault(ids.get(path) or default_id(path), []).append(str(problem))
    return {name: "\n".join(faults) for name, faults in found.items()}


def _idle_limits(settings: Settings) -> list[str]:
    """Returns a warning for each name in `run.calls_per_provider` that is no model's provider."""
    known = sorted({model.service for model in settings.models})
    return [
        f'run.calls_per_provider names "{name}", but the providers are: {", ".join(known)}.'
        for name in settings.run.calls_per_provider
        if name not in known
    ]


def _described(fleet: Fleet) -> dict[str, Any]:
    """Returns the fleet's settings and mandates as nested dictionaries, keyed by name."""
    described = fleet.settings.model_dump()
    described["models"] = {model["name"]: model for model in described["models"]}
    described["entrants"] = {
        rules.name: rules.model_dump() | {"instructions": rules.instructions_text}
        for rules in fleet.settings.entrants
    }
    described["mandates"] = {name: mandate.text for name, mandate in fleet.mandates.items()}
    return described


def _differences(path: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Yields a phrase for each difference.

    Text values are left out, since they may hold an API key.
    """
    for key in dict.fromkeys([*old, *new]):
        name = f"{path}{key}"
        if key not in old:
            yield f"{name} added"
        elif key not in new:
            yield f"{name} removed"
        elif isinstance(old[key], dict) and isinstance(new[key], dict):
            yield from _differences(f"{name}.", old[key], new[key])
        elif old[key] != new[key]:
            plain = all(isinstance(side[key], int | float | None) for side in (old, new))
            yield f"{name} from {old[key]} to {new[key]}" if plain else f"{name} changed"
