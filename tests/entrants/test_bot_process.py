"""A bot's process: its interpreter, what it inherits, and how it ends."""

import json
import os
import sys
import time
import venv
from threading import Event

import pytest

from modelrank.entrants.bot_calls import wait_for_late_calls
from modelrank.ledger.tables import Forecast
from tests.support.bots import with_bot
from tests.support.entrants import CALL_USD
from tests.support.fleet import until
from tests.support.home import sighting

pytestmark = pytest.mark.slow
HALVES = 'return {"m": 0.5, "n": 0.5}'
# The bot starts a daemon, in a new session and with no parent, and then notes both ids.
DAEMON = """
if not os.fork():
    os.setsid()
    if daemon := os.fork():
        open({pids!r}, "w").write(f"{{os.getppid()}} {{daemon}}")
        os._exit(0)
    time.sleep(600)
os.wait()
"""


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_a_bot_runs_under_its_own_interpreter_from_beside_it(arena, model, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    venv.create(arena.user.path / "project/.venv", symlinks=True)
    code = """
import importlib.util
class Bot:
    def forecast(self, brief, models):
        found = [name for name in ("modelrank", "brief") if importlib.util.find_spec(name)]
        reason = f"{found} {models.ask('small', '?')}"
        return {x["id"]: {"probability": 0.9, "reason": reason} for x in brief["markets"]}
def make():
    return Bot()
"""
    arena.user.write("project/theirs.py", code)
    model.behaviour = lambda _: "Hi."
    rules = {"python": "theirs:make", "interpreter": "project/.venv/bin/python"}
    with_bot(arena, HALVES, model.entry(compete=False), rules=rules).wake()
    assert [x.reason for x in arena.rows(Forecast)] == ["[] Hi."] * 2
    assert list(arena.user.path.glob("project/__pycache__/theirs.*.pyc"))


def test_a_key_that_a_bot_prints_is_struck_out(arena, monkeypatch):
    monkeypatch.setenv("NEWS", "the-operators-own")
    body = f"print('Using', os.environ['NEWS'])\n{HALVES}"
    ran = with_bot(arena, body, rules={"env": ["NEWS"]}).user.attempt("entrant", "try", "mine")
    assert "Using [redacted]\n" in ran.err and "the-operators-own" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (
            {"interpreter": "gone/python"},
            "gone/python cannot be run: No such file or directory. Set",
        ),
        ({"interpreter": "strategies"}, "Set interpreter to the python of the bot's environment"),
        ({"python": "absent:Bot"}, "No module named 'absent'. Install it"),
        ({"python": "mybot:time"}, "time has no method forecast"),
        ({"env": ["UNSET_SECRET"]}, "UNSET_SECRET is not set"),
    ],
)
def test_a_bot_that_cannot_start_fails_that_attempt_with_the_mend(arena, rules, reason):
    result = with_bot(arena, HALVES, rules=rules).wake()
    assert result.status == "failed" and reason in result.error and not arena.faults()


@pytest.mark.parametrize("given", [[], ["ASKNEWS_SECRET"]])
def test_a_bot_sees_only_the_secrets_that_it_is_given(arena, model, monkeypatch, given):
    secrets = "OPENAI_API_KEY ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID ASKNEWS_SECRET MY_POOL HOOK"
    for name in secrets.split():
        monkeypatch.setenv(name, "the-operators-own")
    monkeypatch.setenv("MAX_TOKENS", "5")
    file = arena.user.path / "seen.json"
    body = f"import json\nopen({str(file)!r}, 'w').write(json.dumps(dict(os.environ)))\n{HALVES}"
    entry = model.entry(compete=False, api_key_env="MY_POOL")
    with_bot(arena, body, entry, rules={"env": given}, operations={"webhook_url_env": "HOOK"})
    assert arena.wake().status == "forecast"
    seen = json.loads(file.read_text())
    assert [name for name, value in seen.items() if value == "the-operators-own"] == given
    assert seen["MAX_TOKENS"] == "5" and seen["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    assert arena.user.board()["mine"]["cost_is_stated"] == bool(given)
    tried = arena.user.attempt("entrant", "try", "mine").out
    assert ("leaves out whatever it spent with ASKNEWS_SECRET" in tried) == bool(given)


def test_the_limits_grow_with_the_briefs_markets(arena, model):
    body = """for made in range(100):
    try:
        models.ask("small", "?")
    except models.Error:
        return {x: {"probability": made / 100, "reason": brief["deadline"]} for x in "mn"}"""
    model.behaviour = lambda _: "Hi."
    with_bot(arena, body, model.entry(compete=False)).wake()
    assert {(x.raw, x.reason) for x in arena.rows(Forecast)} == {(0.4, "2026-01-01T00:04:00Z")}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find a daemon")
@pytest.mark.parametrize(
    ("ending", "error"),
    [
        (HALVES, None),
        ("os.kill(os.getpid(), 9)", "the bot's process ended with code -9"),
        ("time.sleep(600)", "the bot gave no answer within 4 s"),
    ],
)
def test_no_process_outlives_the_attempt(arena, ending, error):
    pids = arena.user.path / "pids"
    with_bot(arena, DAEMON.format(pids=str(pids)) + ending, rules={"timeout_seconds": 4})
    assert arena.wake().error == error
    assert [is_running(pid) for pid in pids.read_text().split()] == [False, False]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can find a daemon")
def test_no_process_outlives_a_killed_command(arena):
    pids = arena.user.path / "pids"
    with_bot(arena, DAEMON.format(pids=str(pids)) + "time.sleep(600)")
    with arena.user.start("entrant", "try", "mine") as command:
        try:
            started = until(lambda: pids.exists() and pids.read_text().split(), 120)
            assert all(map(is_running, started))
        finally:
            command.kill()
    until(lambda: not any(map(is_running, started)), 60)


def test_a_slow_model_does_not_hold_the_attempt_and_is_still_billed(arena, model):
    released = Event()
    model.behaviour = lambda _: released.wait(120) and "Late."
    entry = model.entry(compete=False)
    with_bot(arena, 'models.ask("small", "?")', entry, rules={"timeout_seconds": 4})
    assert arena.wake().error == "the bot gave no answer within 4 s"
    assert not arena.user.board()["mine"]["spend_usd"]
    released.set()
    wait_for_late_calls()
    assert arena.user.board()["mine"]["spend_usd"] == pytest.approx(CALL_USD)
    assert not arena.faults()


def test_a_replay_ends_only_once_a_late_call_is_on_its_bill(user, model):
    def slowly(_):
        time.sleep(6)
        return "Late."

    model.behaviour = slowly
    user.write("mybot.py", "class Bot:\n    def forecast(self, _, m): m.ask('small', '?')\n")
    bot = {"name": "mine", "python": "mybot:Bot", "timeout_seconds": 3}
    user.configure(model.entry(compete=False), entrants=[bot])
    told = user.attempt("replay", user.tape([sighting(outcome="YES")])).err
    assert "no answer within 3 s" in told and model.requests
    assert user.board()["mine"]["spend_usd"] == pytest.approx(len(model.requests) * CALL_USD)
