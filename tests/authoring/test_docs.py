"""The examples of the authors' pages, run as they are printed."""

import re
import shlex

from modelrank.config.trading import Strategies
from modelrank.strategies.mandate import FrontMatter
from tests.support.home import ROOT

MANDATES = (ROOT / "docs/mandates.md").read_text(encoding="utf-8")
PYTHON = (ROOT / "docs/python.md").read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)


def test_the_authors_loop(honey, model):
    honey.run("replay", honey.path / "tape.csv")
    honey.configure(model.entry(), strategies={"bundled": True})
    printed = ""
    for language, text in blocks(MANDATES):
        if language == "markdown":
            honey.mandate("elections", text)
            continue
        for line in text.splitlines():
            printed += honey.run(*shlex.split(line)[1:]).out
    assert "Kenya's 2022 election" in printed and "70% against a price" in printed
    assert printed.count("95% interval") == 3


def test_every_key_and_setting_is_in_the_manual():
    for name in (*FrontMatter.model_fields, *Strategies.model_fields):
        assert f"\n| `{name}` |" in MANDATES


def test_the_python_examples(honey, monkeypatch, capsys):
    honey.run("replay", honey.path / "tape.csv")
    monkeypatch.setenv("MODELRANK_HOME", str(honey.path))
    monkeypatch.chdir(honey.path)
    exec("\n".join(text for _, text in blocks(PYTHON)), {})
    printed = capsys.readouterr().out
    assert printed.startswith("small ") and "42 forecasts for 0.0098" in printed
