"""Saying so when the fleet has nothing to work on."""

from sqlmodel import Session, col, select

from modelrank.config.logs import log
from modelrank.ledger import health
from modelrank.ledger.tables import Health, Market

ADVICE = "Add markets with `modelrank markets import FILE`, or try `modelrank demo`."


class NoMarketsWarning:
    """Warns once each time the markets run out."""

    def __init__(self) -> None:
        self._warned = False

    def check(self, session: Session) -> None:
        none_open = not session.exec(
            select(Market.id).where(Market.status == "open").limit(1)
        ).first()
        if none_open and not self._warned:
            log.warning(_explain(session))
        self._warned = none_open


def _explain(session: Session) -> str:
    query = select(Health).where(Health.kind == "source").order_by(col(Health.name))
    sources = session.exec(query).all()
    failed = [s for s in sources if health.is_failing(s)]
    cause = ", and every source has failed or is off" if len(failed) == len(sources) else ""
    faults = [f"  {source.name}: {source.error}" for source in failed]
    return "\n".join([f"There are no open markets{cause}. {ADVICE}", *faults])
