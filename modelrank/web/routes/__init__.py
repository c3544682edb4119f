"""The site's routes, and the code that finds them and builds the navigation.

Each module here serves one section of the site, and the one named `api` serves JSON. Every module
with a `router` in one of the `FOLDERS` is served, with no need to register it. A module may also
set `NAV`, its entry in the navigation, and `PUBLISH`, the addresses that `publish` should write
although no page links to them.

The docstring of an API route is shown to readers on the Data page and in the OpenAPI document.
Start with `versus` for a page, and `api.window_list` for the API.
"""

import importlib
import pkgutil
from functools import cache
from types import ModuleType

from modelrank.web.pages import Nav

FOLDERS = ("routes", "grid", "arena")


@cache
def modules() -> list[ModuleType]:
    folders = [importlib.import_module(f"modelrank.web.{name}") for name in FOLDERS]
    names = [f"{f.__name__}.{m.name}" for f in folders for m in pkgutil.iter_modules(f.__path__)]
    return [module for module in map(importlib.import_module, names) if hasattr(module, "router")]


def navigation() -> list[Nav]:
    entries = [module.NAV for module in modules() if hasattr(module, "NAV")]
    return sorted(entries, key=lambda entry: entry.order)


def published() -> list[str]:
    """Returns the addresses from which `publish` starts to follow links."""
    unlinked = [path for module in modules() for path in getattr(module, "PUBLISH", ())]
    return [entry.path for entry in navigation() if entry.public] + unlinked
