"""Addresses. An id may hold any printable text, and still takes one segment of a path."""

from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from pydantic import AfterValidator


def _is_dots(name: str) -> bool:
    return name.lstrip("~") in (".", "..")


def link(section: str, name: object = None, /, **query: object) -> str:
    """`link("markets", "a/b")` is /markets/a%2Fb. Parameters that are None are left out."""
    path = f"/{section}"
    if name is not None:
        # Browsers fold "." and ".." away even when they are percent-encoded.
        path += "/" + "~" * _is_dots(str(name)) + quote(str(name), safe=":")
    given = sorted((key, value) for key, value in query.items() if value is not None)
    return f"{path}?{urlencode(given)}" if given else path


def _from_path(segment: str) -> str:
    return segment.removeprefix("~") if _is_dots(segment) else segment


def name_in(section: str, address: str) -> str | None:
    """The name that `link(section, name)` wrote. None for any other address."""
    if not address.startswith(f"/{section}/") or "?" in address:
        return None
    return _from_path(unquote(address.removeprefix(f"/{section}/")))


PathId = Annotated[str, AfterValidator(_from_path)]
"""The id that `link` wrote, for a route such as "/markets/{id:path}"."""


def is_web_address(url: object) -> bool:
    """Whether an address from outside data may become a link."""
    return isinstance(url, str) and url.lower().startswith(("http://", "https://"))
