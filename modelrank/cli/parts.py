"""An attempt's members, searches and pages, for `explain` and the commands that try an entrant."""

import json
import textwrap
from typing import TYPE_CHECKING

from modelrank.cli.shared import show
from modelrank.display.formats import count, dollars

if TYPE_CHECKING:
    from modelrank.entrants.parts import Parts


def show_parts(parts: "Parts") -> None:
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
    """Marked, so that outside text cannot pass for a line of ours."""
    plain = text if isinstance(text, str) else json.dumps(text)
    show(textwrap.indent(plain, "    | ", lambda _line: True))
