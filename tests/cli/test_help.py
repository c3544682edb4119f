"""What --help lists, and in which order."""

import re

import pytest

from modelrank.cli.contents import HEADINGS, STRATEGY_HEADINGS


@pytest.mark.parametrize(("group", "headings"), [((), HEADINGS), (["strategy"], STRATEGY_HEADINGS)])
def test_every_command_stands_in_order_under_its_heading(user, group, headings):
    text = re.sub(r"\x1b\[[\d;]*m", "", user.run(*group, "--help").out)
    panels = re.findall(r"╭─ (.+?) ─(.+?)╯", text, re.DOTALL)[1:]
    listed = [(heading, tuple(re.findall(r"│ ([\w-]+)", rows))) for heading, rows in panels]
    assert listed == list(headings.items())
