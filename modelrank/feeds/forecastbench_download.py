"""Fetching ForecastBench's datasets (Forecasting Research Institute, CC BY-SA 4.0)."""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import httpx

from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.settings import Settings
from modelrank.feeds.forecastbench import MAX_BYTES
from modelrank.feeds.http import Client

ARCHIVE = (
    "https://github.com/forecastingresearch/forecastbench-datasets/archive/refs/heads/main.zip"
)
_WANTED = re.compile(
    r"(?:.*/)?(question_sets/[\d-]+-llm\.json|resolution_sets/[\d-]+_resolution_set\.json)"
)


def download_forecastbench(folder: Path, settings: Settings, say: Callable[[str], None]) -> None:
    """A folder that has the sets is left alone, so that the same command can resume a replay."""
    if (folder / "question_sets").is_dir():
        return
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ModelRankError(f"{folder} is in use. Download into a new or empty folder.")
    url = settings.forecastbench.address(ARCHIVE, offline=settings.offline)
    if url is None:
        raise ModelRankError("Cannot download while offline. Set forecastbench.url, or go online.")
    say(f"Downloading ForecastBench (Forecasting Research Institute, CC BY-SA 4.0) from {url}")
    with Client(
        url, timeout_seconds=900, max_bytes=500 * MB, transport=httpx.HTTPTransport()
    ) as http:
        archive = http.content()
    partial = folder.with_name(f"{folder.name}.partial")
    try:
        _unpack(archive, partial)
    except zipfile.BadZipFile as error:
        raise ModelRankError(f"{url} is not a whole zip archive: {error}.") from None
    if not (partial / "question_sets").is_dir():
        raise ModelRankError(f"{url} holds no ForecastBench question sets.")
    partial.replace(folder)


def _unpack(archive: bytes, folder: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for member in files.infolist():
            if (wanted := _WANTED.fullmatch(member.filename)) and member.file_size <= MAX_BYTES:
                path = folder / wanted[1]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files.read(member))
