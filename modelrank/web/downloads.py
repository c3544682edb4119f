"""Streams CSV downloads. Each keeps a database transaction open, so its time is limited."""

from collections.abc import Iterable, Iterator
from itertools import islice

import anyio
from fastapi.responses import StreamingResponse
from starlette.types import Message, Send

from modelrank.config.logs import log

LINES_AT_ONCE = 500
STALL_SECONDS = 20.0
LONGEST_SECONDS = 600.0


class _Download(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """Sends the reply, but gives up if the reader stalls or the whole takes too long.

        An abandoned reply is left without its ending, so the reader's program reports a failure.
        """

        async def send_in_time(message: Message) -> None:
            with anyio.fail_after(STALL_SECONDS):
                await send(message)

        try:
            with anyio.fail_after(LONGEST_SECONDS):
                await super().stream_response(send_in_time)
        except TimeoutError:
            log.info("A download stalled or took too long, and was cut off.")


def download(name: str, lines: Iterable[str]) -> StreamingResponse:
    """Returns a reply that streams the lines as an attachment called `name`.csv."""

    def chunks(rest: Iterator[str]) -> Iterator[bytes]:
        while chunk := "".join(islice(rest, LINES_AT_ONCE)):
            yield chunk.encode(errors="replace")

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return _Download(chunks(iter(lines)), headers=headers, media_type="text/csv")
