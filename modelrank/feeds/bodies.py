"""Reads the body of an HTTP reply, within a limit of size."""

import zlib
from collections.abc import Iterator

import httpx

# This is the only compression that we may ask a server for, since `pieces` can undo no other.
ENCODING = "gzip"


class Oversized(httpx.ReadError):
    """The reply is over its limit, as it was sent or once inflated."""


def pieces(response: httpx.Response, max_bytes: int) -> Iterator[bytes]:
    """Yields a reply's body in decompressed pieces, and raises `Oversized` past `max_bytes`.

    It decompresses by itself, because httpx inflates each piece whole, however large it grows.
    """
    zipped = response.headers.get("content-encoding", "").lower() == ENCODING
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    received = 0
    inflated = 0
    for raw in response.iter_raw():
        try:
            piece = inflater.decompress(raw, max_bytes - inflated + 1) if zipped else raw
        except zlib.error as error:
            raise httpx.DecodingError(str(error)) from None
        received += len(raw)
        inflated += len(piece)
        if max(received, inflated) > max_bytes:
            raise Oversized("the reply is too large")
        yield piece
