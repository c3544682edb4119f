"""Fetches ForecastBench's datasets (Forecasting Research Institute, CC BY-SA 4.0)."""

import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.settings import Settings
from modelrank.feeds.forecastbench import MAX_BYTES
from modelrank.feeds.http import Client

ARCHIVE = (
    "https://github.com/forecastingresearch/forecastbench-datasets/archive/refs/heads/main.zip"
)
MAX_UNPACKED_BYTES = 500 * MB
_WANTED = re.compile(
    r"(?:.*/)?(question_sets/[\d-]+-llm\.json|resolution_sets/[\d-]+_resolution_set\.json)"
)


def download_forecastbench(folder: Path, settings: Settings, say: Callable[[str], None]) -> None:
    """Downloads ForecastBench's question and resolution sets into `folder`.

    A folder that already has them is left alone, so that the same command can resume a replay.
    """
    if (folder / "question_sets").is_dir():
        return
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ModelRankError(f"{folder} is in use. Download into a new or empty folder.")
    url = settings.forecastbench.address(ARCHIVE, offline=settings.offline)
    if url is None:
        raise ModelRankError("Cannot download while offline. Set forecastbench.url, or go online.")
    say(f"Downloading ForecastBench (Forecasting Research Institute, CC BY-SA 4.0) from {url}")
    with Client(url, timeout_seconds=900, max_bytes=500 * MB, follow_redirects=True) as http:
        archive = http.content()
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # A killed download may have left it.
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            _unpack(files, _sets_in(files, url), partial)
        partial.replace(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ModelRankError(f"{url} is not a whole, plain zip archive: {error}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _sets_in(files: zipfile.ZipFile, url: str) -> dict[str, zipfile.ZipInfo]:
    """Returns the archive's question and resolution sets, keyed by the path to unpack each to.

    Their sizes are checked here, before any file is written.
    """
    sets = {found[1]: x for x in files.infolist() if (found := _WANTED.fullmatch(x.filename))}
    if not any(name.startswith("question_sets/") for name in sets):
        raise ModelRankError(f"{url} holds no ForecastBench question sets.")
    for name, member in sets.items():
        if member.file_size > MAX_BYTES:
            size = f"{member.file_size / MB:,.0f} MB, over the limit of {MAX_BYTES / MB:g} MB"
            raise ModelRankError(f"{url}: {name} unpacks to {size} a file.")
    if (total := sum(member.file_size for member in sets.values())) > MAX_UNPACKED_BYTES:
        size = f"{total / MB:,.0f} MB, over the limit of {MAX_UNPACKED_BYTES / MB:g} MB"
        raise ModelRankError(f"{url} unpacks to {size}. Fetch the rounds that you need by hand.")
    return sets


def _unpack(files: zipfile.ZipFile, sets: dict[str, zipfile.ZipInfo], folder: Path) -> None:
    for name, member in sets.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # The file is copied in pieces, since it may be far larger than the archive states.
        with files.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
