"""The examples of the authors' pages, run as they are printed."""

import re
import shlex

import pytest

from modelrank.strategies.mandate import FrontMatter
from tests.support.home import ROOT

MANDATES = (ROOT / "docs/mandates.md").read_text(encoding="utf-8")
PYTHON = (ROOT / "docs/python.md").read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_comparisons_of_settings(honey):
    honey.run("replay", honey.path / "tape.csv")
    [(_, commands)] = blocks(MANDATES)
    printed = [honey.run(*shlex.split(line)[1:]).out for line in commands.splitlines()]
    assert [text.count("95% interval") for text in printed] == [1, 1]


def test_every_key_is_in_the_manual():
    for name in FrontMatter.model_fields:
        assert f"\n| `{name}` |" in MANDATES


@pytest.mark.slow
def test_the_python_examples(honey, monkeypatch, capsys):
    honey.run("replay", honey.path / "tape.csv")
    monkeypatch.setenv("MODELRANK_HOME", str(honey.path))
    monkeypatch.chdir(honey.path)
    exec("\n".join(text for _, text in blocks(PYTHON)), {})
    printed = capsys.readouterr().out
    assert printed.startswith("small ") and "42 forecasts for 0.0098" in printed
