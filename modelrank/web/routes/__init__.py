"""Every module in FOLDERS with a `router` is served.

A module may also set `NAV`, its entry in the navigation, and `PUBLISH`, addresses that `publish`
should write although no page links to them.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from functools import cache
from types import ModuleType

FOLDERS = ("routes", "grid", "arena")
IN_MENU = 5
"""How many entries the menu shows. Its last item, "More", leads to the rest."""


@dataclass(frozen=True)
class Nav:
    """Entries stand in rising `order`. One that is not `public` is for the operator alone.

    It is marked as current on the pages under `path`, and on those under `also`. Outside the
    menu, it is listed with what it is `about`.
    """

    label: str
    path: str
    order: int
    public: bool = True
    also: tuple[str, ...] = ()
    about: str = ""

    def holds(self, section: str) -> bool:
        return section == self.path or section in self.also


@cache
def modules() -> list[ModuleType]:
    folders = [importlib.import_module(f"modelrank.web.{name}") for name in FOLDERS]
    names = [f"{f.__name__}.{m.name}" for f in folders for m in pkgutil.iter_modules(f.__path__)]
    return [module for module in map(importlib.import_module, names) if hasattr(module, "router")]


def navigation(*, public: bool) -> list[Nav]:
    entries = [module.NAV for module in modules() if hasattr(module, "NAV")]
    return sorted((e for e in entries if e.public or not public), key=lambda entry: entry.order)


def published() -> list[str]:
    """Where `publish` starts to follow links."""
    unlinked = [path for module in modules() for path in getattr(module, "PUBLISH", ())]
    return [entry.path for entry in navigation(public=True)] + unlinked
