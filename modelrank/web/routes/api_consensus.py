"""Serves the entrants' combined forecasts of the open markets as JSON."""

from datetime import datetime

from fastapi import Response

from modelrank.leaderboard.consensus import ConsensusRecord, MarketConsensus
from modelrank.web.api import Limit, api_router, continued
from modelrank.web.context import PageContext
from modelrank.web.queries.consensus import Chosen, outlooks_of, record_of
from modelrank.web.queries.paging import PAGE, PageNumber
from modelrank.web.schemas import Page, reply

router = api_router()


class Consensus(Page[MarketConsensus]):
    as_of: datetime
    record: ConsensusRecord


@router.get("/consensus", response_model=Consensus)
def consensus_list(
    context: PageContext, asked: Chosen, page: PageNumber = 1, limit: Limit = PAGE
) -> Response:
    """Returns the fleet's forecast of each open market. It is not shown to beat the price."""
    as_of, every = outlooks_of(context)
    found = asked.of(as_of, every)
    return reply(
        {
            "as_of": as_of,
            "record": record_of(context),
            "items": [vars(row) for row in found[(page - 1) * limit : page * limit]],
            "next": continued(context, page=page + 1 if len(found) > page * limit else None),
        }
    )
