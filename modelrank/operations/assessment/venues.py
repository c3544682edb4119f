"""What did not get to a venue. A venue that cannot be reached shows as its job's failure."""

from collections.abc import Iterator

from modelrank.operations.assessment.concern import Concern, FleetFacts, Level

_LIST = "`modelrank export submissions` lists each."


def outbox(facts: FleetFacts) -> Iterator[Concern]:
    for venue in facts.status.venues:
        name = venue.name.capitalize()
        if venue.long_unknown:
            cause = f"Sent to {name} with no known result: {venue.long_unknown}."
            remedy = "`modelrank venues sync` looks them up, or says why it cannot."
            yield Concern(f"venue:{venue.name}:unknown", cause, remedy)
        if venue.last_fault:
            counts = f"{venue.refused:,} refused and {venue.missed:,} missed at {name} in 24 hours"
            # Orders meet the operator's own cap on any busy day.
            level = Level.ATTENTION if venue.refused or venue.name == "metaculus" else Level.NOTE
            cause = f"{counts}. The latest: {venue.last_fault}"
            yield Concern(f"venue:{venue.name}", cause, _LIST, level)
