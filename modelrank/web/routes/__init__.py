"""The site's routes, and the code that finds them and builds the navigation.

Each module here serves one section of the site, and those named `api_*` serve JSON. Every module
with a `router` in one of the `FOLDERS` is served, with no need to register it. A module may also
set `NAV`, its entry in the navigation, and `PUBLISH`, the addresses that `publish` should write
although no page links to them.

The docstring of an API route is shown to readers on the Data page and in the OpenAPI document.
Start with `versus` for a page, and `api_events` for the API.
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
    """One entry in the site's navigation. Entries are listed by rising `order`.

    An entry that is not `public` is shown only to the operator. It is marked as current on the
    pages under `path` or under any path in `also`. `about` describes it on the "More" page, if the
    menu has no room for it.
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
    """Returns the addresses from which `publish` starts to follow links."""
    unlinked = [path for module in modules() for path in getattr(module, "PUBLISH", ())]
    return [entry.path for entry in navigation(public=True)] + unlinked
