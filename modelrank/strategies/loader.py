"""Loads the strategies' files (*mandates*). A user's own replaces a bundled one with its id."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from modelrank.config.errors import InputError, Problem
from modelrank.config.trading import Strategies
from modelrank.strategies.mandate import Mandate, default_id, read_mandate

BUNDLED = Path(__file__).parent / "bundled"
ALGORITHMIC = Path(__file__).parent / "algorithmic"


@dataclass
class Loaded:
    """The mandates that were read, by id, with the problems that were found in any of the files.

    `broken` holds the ids of the files that could not be read, as guessed from their file names.
    """

    mandates: dict[str, Mandate] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)

    def checked(self) -> dict[str, Mandate]:
        """Returns the mandates, or raises InputError if any problem was found."""
        if self.problems:
            raise InputError(self.problems)
        return self.mandates

    def named(self, name: str) -> Mandate | None:
        """Returns the mandate with this id, or None if there is none.

        If a file of that name could not be read, this raises InputError with the file's problems.
        """
        if name in self.broken:
            raise InputError(p for p in self.problems if default_id(Path(p.file)) == name)
        return self.mandates.get(name)


def load_mandates(user_folder: Path, rules: Strategies) -> Loaded:
    bundled = read_bundled() if rules.bundled else Loaded()
    own = read_folder(user_folder, home=user_folder.parent)
    # A broken override must not quietly bring back the mandate that it replaces.
    kept = {name: m for name, m in bundled.mandates.items() if name not in own.broken}
    mandates = dict(sorted((kept | own.mandates).items()))
    loaded = Loaded(mandates, bundled.problems + own.problems, bundled.broken | own.broken)
    _disable(loaded, rules.disabled, user_folder.parent / "modelrank.toml")
    return loaded


def read_bundled() -> Loaded:
    return read_folder(BUNDLED, ALGORITHMIC)


def read_folder(*folders: Path, home: Path | None = None) -> Loaded:
    loaded = Loaded()
    for path in (path for folder in folders for path in _mandate_files(folder)):
        try:
            mandate = read_mandate(path, home)
        except InputError as error:
            loaded.problems += error.problems
            loaded.broken.add(default_id(path))
            continue
        first = loaded.mandates.setdefault(mandate.id, mandate)
        if first is not mandate:
            message = f'the id "{mandate.id}" is taken by {first.path}. Give it another.'
            loaded.problems.append(Problem(path, 1, message))
    return loaded


def _mandate_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if not hidden and path.suffix.lower() == ".md" and path.stem.lower() != "readme":
            yield path


def _disable(loaded: Loaded, names: Iterable[str], settings_file: Path) -> None:
    for name in names:
        if mandate := loaded.mandates.get(name):
            loaded.mandates[name] = mandate.altered(enabled=False)
        elif name not in loaded.broken:
            message = f'strategies.disabled names "{name}", but no mandate has that id.'
            loaded.problems.append(Problem(settings_file, None, message))
