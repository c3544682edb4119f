"""Finds the site's stylesheets, scripts and icons. Plotly's script comes from its package."""

import gzip
import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path

_KINDS = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@dataclass
class Asset:
    path: Path

    @property
    def media_type(self) -> str:
        return _KINDS[self.path.suffix]

    @cached_property
    def content(self) -> bytes:
        return self.path.read_bytes()

    @cached_property
    def compressed(self) -> bytes:
        return gzip.compress(self.content, compresslevel=6, mtime=0)

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:10]


@cache
def assets() -> dict[str, Asset]:
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    paths = [*(Path(__file__).parent / "static").iterdir(), Path(str(plotly))]
    return {path.name: Asset(path) for path in paths if path.suffix in _KINDS}


def asset_link(name: str) -> str:
    """Returns a static file's address, which holds a digest so that it can be cached for good."""
    return f"/static/{name}?v={assets()[name].version}"
