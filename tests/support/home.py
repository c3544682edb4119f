"""A home folder, driven as a user drives it."""

import csv
import io
import json
import os
import subprocess
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from modelrank.cli.main import main
from modelrank.config.settings import Home

ROOT = Path(__file__).parents[2]
SHARED_DATA = Path(os.environ.get("MODELRANK_TEST_DATA", ROOT.parent / "shared" / "data"))
GENERALIST = "---\ngeneralist: true\n---\nForecast whatever comes.\n"


def real_data(name):
    """A path in the folder of real data, which is not part of the project."""
    assert threading.current_thread() is threading.main_thread(), "a skip here would be lost"
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"needs {name} in the folder that MODELRANK_TEST_DATA names")
    return SHARED_DATA / name


def toml(tables):
    def value(v):
        if isinstance(v, dict):
            return "{" + ", ".join(f"{k} = {value(x)}" for k, x in v.items()) + "}"
        return f"[{', '.join(map(value, v))}]" if isinstance(v, list) else json.dumps(v)

    return "".join(f"{key} = {value(v)}\n" for key, v in tables.items())


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class UserHome:
    path: Path
    database_url: str | None = None

    def __post_init__(self):
        (self.path / "strategies").mkdir(parents=True, exist_ok=True)

    @property
    def home(self):
        return Home(self.path, self.database_url)

    def configure(self, *models, **tables):
        """Offline. Unless told otherwise, it has no panels, and one generalist as its mandates."""
        tables["panels"] = {"enabled": False, **tables.get("panels", {})}
        tables["strategies"] = {"bundled": False, **tables.get("strategies", {})}
        if not tables["strategies"]["bundled"] and not any((self.path / "strategies").iterdir()):
            self.mandate("general", GENERALIST)
        self.write("modelrank.toml", toml({"offline": True, "models": list(models), **tables}))
        return self

    def mandate(self, name, text=GENERALIST):
        return self.write(f"strategies/{name}.md", text)

    def write(self, name, text):
        (self.path / name).write_text(text, encoding="utf-8")
        return self.path / name

    def tape(self, rows, name="tape.csv"):
        with (self.path / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
        return self.path / name

    @property
    def environment(self):
        return {"MODELRANK_HOME": str(self.path), "MODELRANK_DATABASE_URL": self.database_url or ""}

    def attempt(self, *arguments):
        """Run a command in this process, which spares importing LiteLLM each time."""
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            for name, value in self.environment.items():
                patch.setenv(name, value)
            with pytest.raises(SystemExit) as ended:
                main([str(argument) for argument in arguments])
        assert "Unexpected" not in err.getvalue(), err.getvalue()
        return Ran(ended.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())

    def run(self, *arguments):
        ran = self.attempt(*arguments)
        assert ran.code == 0, ran.out + ran.err
        return ran

    def start(self, *arguments, env=None, **options):
        """Run a command as a process of its own."""
        env = os.environ | self.environment | {"PYTHONPATH": str(ROOT)} | (env or {})
        command = [sys.executable, "-m", "modelrank", *map(str, arguments)]
        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, text=True, **options)

    def export(self, table):
        return list(csv.DictReader(io.StringIO(self.run("export", table).out)))

    def board(self):
        return {row["model"]: row for row in self.run("board", "--json").json["models"]}


def sighting(market="a", day=1, price=0.5, **more):
    """A tape's row in January 2026, for a market that closes at the end of that month."""
    return {
        "id": market,
        "question": f"Will {market} happen?",
        "time": f"2026-01-{day:02}T00:00:00Z",
        "price": price,
        "closes_at": "2026-01-31T00:00:00Z",
        **more,
    }
