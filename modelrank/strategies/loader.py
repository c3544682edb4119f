"""The bundled mandates, with the user's own added and laid over them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from modelrank.config.errors import InputError, Problem
from modelrank.config.trading import Strategies
from modelrank.strategies.mandate import Mandate, default_id, read_mandate

BUNDLED = Path(__file__).parent / "bundled"
ALGORITHMIC = Path(__file__).parent / "algorithmic"


@dataclass
class Loaded:
    """`broken` holds the likely ids of files that could not be read."""

    mandates: dict[str, Mandate] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)

    def checked(self) -> dict[str, Mandate]:
        if self.problems:
            raise InputError(self.problems)
        return self.mandates

    def named(self, name: str) -> Mandate | None:
        """Raises the faults of the file that likely holds it, if that is broken."""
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
            front = mandate.front.model_copy(update={"enabled": False})
            loaded.mandates[name] = replace(mandate, front=front)
        elif name not in loaded.broken:
            message = f'strategies.disabled names "{name}", but no mandate has that id.'
            loaded.problems.append(Problem(settings_file, None, message))
