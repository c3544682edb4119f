"""A user's own kind of question, as docs/extending.md shows it."""

# ruff: noqa: F811

import re
import sys
import tomllib
from datetime import date

import pytest

from tests.support.home import ROOT
from tests.support.questions import drafting  # noqa: F401

MANUAL = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
CODE, SETTINGS = (re.search(rf"```{x}\n(.*?)```", MANUAL, re.S)[1] for x in ("python", "toml"))


@pytest.fixture
def install(drafting, serve, tmp_path, monkeypatch):
    def count(request):
        week = date.fromisoformat(request.query["starttime"][0])
        return {"count": 9 if week.year == 2026 else 4 + week.toordinal() % 11}

    def install(code):
        (tmp_path / "quakes.py").write_text(code, encoding="utf-8")
        monkeypatch.syspath_prepend(tmp_path)
        tables, drafting.kind = tomllib.loads(SETTINGS), "quakes"
        tables["questions"]["plugins"]["quakes"]["url"] = serve(count).url
        drafting.world.configure(**tables)

    yield install
    sys.modules.pop("quakes", None)


def test_the_example_opens_a_ladder_and_resolves_it(drafting, install):
    install(CODE)
    assert drafting.generate().done == 5
    drafting.resolve("2026-01-13")
    assert not any(drafting.outcomes)
    drafting.resolve("2026-01-14")
    marks = [int(re.search(r"over (\d+)", market.question)[1]) for market in drafting.markets]
    assert drafting.outcomes == ["YES" if mark < 9 else "NO" for mark in marks]
    assert set(drafting.outcomes) == {"YES", "NO"} and drafting.evidence["source"] == "USGS"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def (", "SyntaxError"),
        ("answer = 42", "defines no subclass"),
        (CODE.replace('return ["5.5"]', "raise SystemExit(3)"), "SystemExit"),
        (CODE.replace("count: int", "count: int\n    total: int"), "changed field: total"),
    ],
    ids=["syntax", "no class", "exit", "field"],
)
def test_a_broken_plugin_is_reported_by_the_command(drafting, install, code, said):
    install(code)
    ran = drafting.user.attempt("markets", "generate", "quakes")
    assert ran.code and said in ran.out and not drafting.markets


@pytest.mark.parametrize("result", ['float("nan")', '"maybe"', "None", "True"])
def test_a_finding_that_is_no_answer_resolves_nothing(drafting, install, result):
    install(CODE.replace("Finding(count,", f"Finding({result},"))
    drafting.generate()
    assert drafting.resolve("2026-01-14").failed and not any(drafting.outcomes)
