"""A real LiteLLM proxy on loopback, without a database."""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.home import ROOT
from tests.support.ports import free_port

KEY = "sk-proxy-key-for-tests"
START_SECONDS = 300


@contextmanager
def litellm_proxy(folder, aliases):
    """Yields its URL. `aliases` gives the `litellm_params` of each name."""
    program = Path(os.environ.get("MODELRANK_TEST_PROXY") or ROOT / ".cache/proxy/bin/litellm")
    if not program.exists():
        pytest.skip("needs the proxy that `make test-all` installs, or MODELRANK_TEST_PROXY")
    models = [{"model_name": name, "litellm_params": params} for name, params in aliases.items()]
    config, log, port = folder / "proxy.yaml", folder / "proxy.log", free_port()
    config.write_text(json.dumps({"model_list": models, "general_settings": {"master_key": KEY}}))
    offline = ("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS")
    env = dict.fromkeys(offline, "True") | {"HOME": str(folder), "LITELLM_MODE": "PRODUCTION"}
    command = [program, "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=env, cwd=folder, stdout=out, stderr=out) as process,
    ):
        try:
            yield _when_ready(f"http://127.0.0.1:{port}", process, log)
        finally:
            process.kill()


def _when_ready(url, process, log):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            httpx.get(f"{url}/health/liveliness").raise_for_status()
            return url
        time.sleep(0.3)
    raise RuntimeError(f"The proxy did not start:\n{log.read_text()}")
