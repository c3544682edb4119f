"""Prints how an entrant's answer was put together, for `explain` and the `try` commands."""

import json
import textwrap
from typing import TYPE_CHECKING

from modelrank.cli.shared import show
from modelrank.display.formats import count, dollars

if TYPE_CHECKING:
    from modelrank.entrants.parts import Parts


def show_parts(parts: "Parts") -> None:
    """Prints the forecasts of each member of an ensemble, and every search or page looked up."""
    from modelrank.entrants.parts import written

    for member in parts.members:
        show(
            f"\nMember {member.number}, {member.model}: {member.status}, {dollars(member.cost_usd)}"
        )
        for forecast in member.forecasts:
            quote(f"{forecast['id']}: {written(forecast)}. {forecast['reason']}")
        if member.error:
            quote(member.error)
    for lookup in parts.lookups:
        whose = f" by member {lookup.member}" if len(parts.members) > 1 else ""
        found = count(len(lookup.results), "result")
        show(f"\n{lookup.kind}{whose}: {found}, {dollars(lookup.cost_usd)}")
        quote(lookup.query)
        for result in lookup.results:
            quote(f"- {result['title']} ({result['url']})")
        if lookup.error:
            quote(f"Failed: {lookup.error}")


def quote(text: object) -> None:
    """Prints text with a bar before each line, so that outside text cannot pass for our output."""
    plain = text if isinstance(text, str) else json.dumps(text)
    show(textwrap.indent(plain, "    | ", lambda _line: True))
