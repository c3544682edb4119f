"""Finds the user's running Ollama server, or installs and starts one for the demo alone."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from modelrank.config import conda
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import cache_folder

SPEC = "ollama * cpu*"
DOWNLOAD_MB = 24
START_SECONDS = 60


def running_url() -> str | None:
    """Returns the URL of the user's Ollama if it answers, reading OLLAMA_HOST as Ollama does."""
    host = os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    url = httpx.URL(host if "://" in host else f"http://{host}")
    if "://" not in host and url.port is None:
        url = url.copy_with(port=11434)
    address = str(url).rstrip("/")
    return address if _answers(address) else None


def installed_program() -> Path | None:
    ours = cache_folder() / "ollama" / "bin"
    found = shutil.which("ollama") or shutil.which("ollama", path=ours)
    return Path(found) if found else None


def install_program() -> Path:
    try:
        return conda.install(SPEC, cache_folder() / "ollama") / "ollama"
    # The installer's errors have no common base class.
    except Exception as error:
        advice = "Check the network, or install Ollama yourself and run this again."
        raise ModelRankError(f"Could not install Ollama: {error}\n{advice}") from None


@contextmanager
def own_server(program: Path, say: Callable[[str], None]) -> Iterator[str]:
    """Runs an Ollama server for the length of a `with` block, and yields its URL.

    It listens on a free loopback port, and keeps its models and keys in ModelRank's cache folder.
    """
    folder = cache_folder() / "ollama-home"
    folder.mkdir(parents=True, exist_ok=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = os.environ | {
        "HOME": str(folder),
        "OLLAMA_HOST": host,
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_MAX_LOADED_MODELS": "2",
    }
    with (folder / "server.log").open("w") as log:
        # The server gets its own process session, so that Ctrl-C does not reach it and a call in
        # flight can finish.
        server = subprocess.Popen(
            [program, "serve"], env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        _await_start(server, f"http://{host}", folder / "server.log")
        yield f"http://{host}"
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
        say("Stopped the Ollama that the demo started.")


def _answers(url: str) -> bool:
    try:
        return "models" in httpx.get(f"{url}/api/tags", timeout=3, trust_env=False).json()
    except (httpx.HTTPError, ValueError, TypeError):
        return False


def _await_start(server: subprocess.Popen[bytes], url: str, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not _answers(url):
        if server.poll() is not None or time.monotonic() > deadline:
            raise ModelRankError(f"Ollama did not start. Its log is {log}.")
        time.sleep(0.2)
