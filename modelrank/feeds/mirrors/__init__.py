"""Reads the outside prediction markets whose prices and outcomes we copy.

A *sighting* is what an exchange says about one market at one time. A *sync* is one round of reading
an exchange. `sighting` defines the record, and `service.Service` does the paging, batching and
retrying. `polymarket`, `kalshi` and `manifold` each subclass it for one exchange. The package
`modelrank.mirrors` stores what these read. Start with `sighting`, and then `service`.
"""

from modelrank.feeds.mirrors.kalshi import Kalshi
from modelrank.feeds.mirrors.manifold import Manifold
from modelrank.feeds.mirrors.polymarket import Polymarket
from modelrank.feeds.mirrors.service import Service

SERVICES: tuple[type[Service], ...] = (Polymarket, Kalshi, Manifold)
