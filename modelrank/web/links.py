"""Writes and reads the site's addresses. An id may hold any printable text, even a slash."""

from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from pydantic import AfterValidator


def _is_dots(name: str) -> bool:
    return name.lstrip("~") in (".", "..")


def link(section: str, name: object = None, /, **query: object) -> str:
    """Returns an address on the site. For example, `link("markets", "a/b")` is /markets/a%2Fb.

    `name` always takes one segment of the path. Query parameters that are None are left out.
    """
    path = f"/{section}"
    if name is not None:
        # Browsers drop "." and ".." from a path even if percent-encoded, so these get a "~".
        path += "/" + "~" * _is_dots(str(name)) + quote(str(name), safe=":")
    given = sorted((key, value) for key, value in query.items() if value is not None)
    return f"{path}?{urlencode(given)}" if given else path


def _from_path(segment: str) -> str:
    return segment.removeprefix("~") if _is_dots(segment) else segment


def name_in(section: str, address: str) -> str | None:
    """Returns the name from an address made by `link(section, name)`, or None for any other."""
    if not address.startswith(f"/{section}/") or "?" in address:
        return None
    return _from_path(unquote(address.removeprefix(f"/{section}/")))


PathId = Annotated[str, AfterValidator(_from_path)]
"""A route's parameter of this type, as in "/markets/{id:path}", gets the id that `link` was given.
"""


def is_web_address(url: object) -> bool:
    """Returns whether outside data is an http or https URL, and so may be shown as a link."""
    return isinstance(url, str) and url.lower().startswith(("http://", "https://"))
