"""Holds the bundled kinds of question. Each module defines one `Kind`, and gives it its name."""

import importlib
import pkgutil
from collections.abc import Mapping

from modelrank.config.errors import FAULTS
from modelrank.config.settings import Settings
from modelrank.feeds.public import Disabled, SourceOff
from modelrank.questions.kind import Kind
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate


def kind_modules(settings: Settings) -> dict[str, str]:
    """Returns each kind's module path by the kind's name. A plugin may replace a bundled kind."""
    bundled = {m.name: f"{__name__}.{m.name}" for m in pkgutil.iter_modules(__path__)}
    return bundled | {name: x.module for name, x in settings.questions.plugins.items()}


def load_kind(name: str, router: Router, mandates: Mapping[str, Mandate]) -> Kind:
    path = kind_modules(router.settings).get(name)
    plugin = router.settings.questions.plugins.get(name)
    if path is None or (plugin and not plugin.enabled):
        raise Disabled("disabled")
    try:
        module = importlib.import_module(path)
    except FAULTS as error:
        raise SourceOff(f'cannot import "{path}": {error!r}') from None
    for found in vars(module).values():
        if isinstance(found, type) and issubclass(found, Kind) and found.__module__ == path:
            return found(name, router, mandates)
    raise SourceOff(f'"{path}" defines no subclass of modelrank.questions.kind.Kind')
