"""Python bots in a user's home, and the environment that holds the real libraries."""

import pytest

from tests.support.home import ROOT

# Python runs this first in the bot's process. It stops and notes any use of another host.
LOOPBACK_ONLY = """
import sys

def guard(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            with open({log!r}, "a") as log:
                print(host, file=log)
            raise OSError("only loopback may be reached")

open({log!r}, "a").close()
sys.addaudithook(guard)
"""


def with_bot(world, body, *models, rules=None, **tables):
    """Configure a bot whose `forecast` has this body, and offer it the markets m and n."""
    lines = "".join(f"        {line}\n" for line in body.splitlines())
    code = f"import os, time\nclass Bot:\n    def forecast(self, brief, models):\n{lines}"
    world.user.write("mybot.py", code)
    entry = {"name": "mine", "python": "mybot:Bot", **(rules or {})}
    world.configure(*models, entrants=[entry], **tables).offer("m", "n")
    return world


def libraries_environment():
    """The environment with forecasting-tools, LiteLLM and the OpenAI SDK, but not ModelRank."""
    folder = ROOT / ".cache/bots"
    if not (folder / "bin/python").exists():
        pytest.skip("needs the bots' environment that `make test-all` installs")
    return folder


def keep_on_loopback(folder, monkeypatch):
    """Returns the file that lists every other host that a bot's process tried to reach."""
    log = folder / "outside.log"
    (folder / "sitecustomize.py").write_text(LOOPBACK_ONLY.format(log=str(log)))
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return log
