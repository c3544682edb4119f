"""Prediction markets elsewhere, read-only. Each service is one module."""

from modelrank.feeds.mirrors.kalshi import Kalshi
from modelrank.feeds.mirrors.manifold import Manifold
from modelrank.feeds.mirrors.polymarket import Polymarket
from modelrank.feeds.mirrors.service import Service

SERVICES: tuple[type[Service], ...] = (Polymarket, Kalshi, Manifold)
