"""One wakeup through the real llama.cpp server: `python -m benchmarks.llama_cpp`.

It installs llama.cpp from conda-forge, and the demo's smaller model, which Ollama converts to
GGUF. The forecast must be read, and its tokens must be those that the server itself counted.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from modelrank.config import conda
from modelrank.config.settings import cache_folder
from modelrank.demo import models, ollama
from modelrank.ledger.tables import Call
from tests.support.home import UserHome
from tests.support.ports import free_port
from tests.support.world import World

START_SECONDS = 300


def weights():
    small = models.SMALL_MODELS[0]
    with ollama.own_server(ollama.installed_program() or ollama.install_program(), str) as url:
        if small.name not in models.chat_models(url):
            models.add_model(url, small)
        shown = httpx.post(f"{url}/api/show", json={"model": small.name}, trust_env=False).json()
    return re.search(r"^FROM (.+)$", shown["modelfile"], re.MULTILINE)[1]


@contextmanager
def llama_server(log):
    program = conda.install("llama.cpp * cpu*", cache_folder() / "llama.cpp") / "llama-server"
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} -c 4096 -t 1 --chat-template chatml --metrics"
    command = [program, "-m", weights(), *options.split()]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready(url):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"llama.cpp did not start:\n{log.read_text()}")
                time.sleep(0.3)
            yield url
        finally:
            process.kill()


def is_ready(url):
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


def counted(url):
    """The tokens that the server has read and written."""
    metrics = httpx.get(f"{url}/metrics", trust_env=False).text
    names = "prompt_tokens_total", "tokens_predicted_total"
    return [int(re.search(rf"^llamacpp:{name} (\d+)", metrics, re.MULTILINE)[1]) for name in names]


def main():
    with tempfile.TemporaryDirectory() as folder, llama_server(Path(folder) / "log") as url:
        world = World(UserHome(Path(folder) / "home"))
        entry = {"name": "small", "model": "openai/small", "api_base": f"{url}/v1"}
        entry |= {"tokens_per_second": 100, "context_tokens": 4096, "timeout_seconds": 600}
        rules = {"reason_chars": 40, "notes_chars": 0, "allow_hold": False}
        with world.ledger:
            world.configure(entry, wakeup=rules).offer("rain in Oslo", "snow in Cairo")
            result = world.wake()
            calls = world.rows(Call)
        served = counted(url)
    for call in calls:
        print(f"{call.status}: {call.error or call.reply}")
    billed = [sum(c.input_tokens or 0 for c in calls), sum(c.output_tokens or 0 for c in calls)]
    print(f"Forecasts: {result.forecasts} of 2. Tokens in and out: {billed}; served: {served}.")
    return int(result.forecasts != 2 or billed != served)


if __name__ == "__main__":
    sys.exit(main())
