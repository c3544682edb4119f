"""Requests one address from the application, without a network, and saves the reply as a file."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from anyio.from_thread import BlockingPortal
from starlette.types import ASGIApp, Message

from modelrank.config.errors import ModelRankError

_SUFFIXES = {"text/html": "/index.html", "application/json": ".json", "text/csv": ".csv"}
_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}|\d{4}-\d\d-\d\dT\d{6}Z")


class TooLarge(Exception):
    """A download is larger than the size that may be published."""


@dataclass(frozen=True)
class Fetcher:
    app: ASGIApp
    loop: BlockingPortal
    draft: Path
    max_download_bytes: int

    def fetch(self, address: str) -> str | None:
        """Saves an address's reply in the draft folder, and returns the file's relative name.

        Returns None if there is no such page. Raises `TooLarge` for a download over the limit.
        """
        arriving = self.draft / ".arriving"
        status, media_type = self.loop.call(self._get, address, arriving)
        if self._is_over_limit(address, arriving.stat().st_size):
            raise TooLarge
        if status >= 500:
            raise ModelRankError(f"The page {address} failed, so nothing was published.")
        if status != 200:
            return None
        name = file_of(address, media_type)
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        arriving.replace(self.draft / name)
        return name

    def _is_over_limit(self, address: str, size: int) -> bool:
        return address.startswith("/downloads/") and size > self.max_download_bytes

    async def _get(self, address: str, into: Path) -> tuple[int, str]:
        """Streams an address's reply into the file `into`, and returns its status and media type.

        It calls the application directly, since httpx would hold a whole download in memory.
        """
        parts = urlsplit(address)
        start: Message = {}
        scope = {
            "type": "http",
            "asgi": {"spec_version": "2.4"},
            "method": "GET",
            "headers": [],
            "path": unquote(parts.path),
            "query_string": parts.query.encode(),
        }

        async def receive() -> Message:
            return {"type": "http.request"}

        with into.open("wb") as file:

            async def send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    start.update(message)
                file.write(message.get("body", b""))
                if self._is_over_limit(address, file.tell()):
                    # A download treats this error as a stalled reader, and ends.
                    raise TimeoutError

            try:
                await self.app(scope, receive, send)
            except OSError:
                raise
            except Exception:
                # The application has logged the error. A download can fail after it has sent status
                # 200, so that status is not trusted.
                return 500, ""
        media_type = dict(start["headers"]).get(b"content-type", b"").decode().split(";")[0]
        return start["status"], media_type


def file_of(address: str, media_type: str) -> str:
    """Returns an address's file name, the same in every publication and valid on any system."""
    parts, suffix = urlsplit(address), _SUFFIXES.get(media_type, "")
    if parts.path.startswith("/static/"):
        return parts.path[1:]
    path = parts.path if media_type == "text/html" else parts.path.removesuffix(suffix)
    segments = [*path.split("/"), parts.query and f"?{parts.query}"]
    return ("/".join(_safe(segment) for segment in segments if segment) + suffix).lstrip("/")


def _safe(segment: str) -> str:
    if _PLAIN.fullmatch(segment):
        return segment
    words = re.sub(r"[^a-z0-9]+", "-", unquote(segment).lower())[:60].strip("-") or "id"
    return f"{words}.{hashlib.sha256(segment.encode()).hexdigest()[:12]}"
