"""What a reload changed, in words for the log."""

from collections.abc import Iterator, Mapping
from typing import Any

from modelrank.agents.context import Fleet


def changes(old: Fleet, new: Fleet) -> list[str]:
    return list(_differences("", _described(old), _described(new)))


def _described(fleet: Fleet) -> dict[str, Any]:
    described = fleet.settings.model_dump()
    described["models"] = {model["name"]: model for model in described["models"]}
    described["entrants"] = {
        rules.name: rules.model_dump() | {"instructions": rules.instructions_text}
        for rules in fleet.settings.entrants
    }
    described["mandates"] = {name: mandate.text for name, mandate in fleet.mandates.items()}
    return described


def _differences(path: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Yields a phrase for each difference. Text values are left out, since they may hold a key."""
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
