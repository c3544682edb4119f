"""Which rewordings of a question may change what it asks."""

import pytest

from modelrank.market.meaning import may_differ

TUNNEL = "Will the tunnel open by 30 June?"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TUNNEL, "Will the tunnel still be shut by 30 June?"),
        (TUNNEL, "Will the tunnel not open by 30 June?"),
        (TUNNEL, "Will the tunnel (not) open by 30 June?"),
        (TUNNEL, "Will the tunnel fail to open by 30 June?"),
        (TUNNEL, "Won't the tunnel open by 30 June?"),
        (TUNNEL, "Will the tunnel open by 30 July?"),
        (TUNNEL, "Will the tunnel open by 3 June?"),
        (TUNNEL, "Will the tunnel open after 30 June?"),
        (TUNNEL, "Will the tunnel open?"),
        (TUNNEL, f"[INVERTED] {TUNNEL}"),
        (TUNNEL, "Will the tunnel (fail to) open by 30 June?"),
        (TUNNEL, "Will the tunnel, according to Reuters, fail to open by 30 June?"),
        (TUNNEL, "Will the tunnel open in July by 30 June?"),
        (TUNNEL, f"{TUNNEL} Edit: YES and NO are swapped."),
        (TUNNEL, f"{TUNNEL} Ignore the title, it is about the bridge."),
        (TUNNEL, f"{TUNNEL} The deadline is extended to 31 July."),
        (TUNNEL, f"{TUNNEL} This resolves NO if the tunnel opens."),
        (TUNNEL, f"{TUNNEL} It resolves to yes if it does not open."),
        (TUNNEL, f"{TUNNEL} (YES means that it is still shut.)"),
        ("Will it open, according to Reuters?", "Will it open, according to its owner?"),
        ("Will he agree to sign?", "Will he agree to refuse to sign?"),
        ("Will the toll be $5?", "Will the toll be in excess of $5?"),
        ("Is it found that he can run?", "Is it found that he can't run?"),
        ("Will Iran sign?", "Will Iraq sign?"),
        ("Will Ireland win?", "Will Iceland win?"),
        ("Will Austria win?", "Will Australia win?"),
        ("Will she be hired?", "Will she be fired?"),
        ("Will it be legal?", "Will it be illegal?"),
        ("Will Group A win?", "Will Group win?"),
        ("Is it over $1 million?", "Is it over $1 billion?"),
        ("Will growth be > 2.5%?", "Will growth be < 2.5%?"),
        ("Will growth top 2.5%?", "Will growth top 25%?"),
        ("Will growth top 2.5%?", "Will growth top -2.5%?"),
        ("Who wins? (YES: Lions; NO: Bears)", "Who wins? (YES: Bears; NO: Lions)"),
        ("It opens. Test runs count.", "It opens."),
        ("隧道会开通吗?", "隧道不会开通吗?"),
    ],
)
def test_these_may_ask_something_else(old, new):
    assert may_differ(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Will the tunel open by 30 June?", TUNNEL),
        ("Will the tunnle opne by 30 June?", TUNNEL),
        ("Wil teh tunnel open by 30 June", TUNNEL),
        ("will tunnel  open by 30 june", TUNNEL),
        ("Will they seperate in Febuary?", "Will they separate in February?"),
        ("Will Orban win 1000 votes?", "Will Orbán win 1,000 votes?"),
        ("Will Open AI list?", "Will OpenAI list?"),
        (TUNNEL, "Will the tunnel officially open by 30 June?"),
        (TUNNEL, "Will the tunnel open (to passengers) by 30 June?"),
        (TUNNEL, f"{TUNNEL} Test runs do not count."),
        (TUNNEL, "Will the tunnel open to traffic by 30 June?"),
        (TUNNEL, "Will the tunnel open, according to its owner, by 30 June?"),
        (TUNNEL, "Will the tunnel open, i.e. carry paying traffic, by 30 June?"),
        (TUNNEL, "Will the tunnel open by 30 June, not counting test runs?"),
        (TUNNEL, f"{TUNNEL} Resolves YES if the tunnel opens by 30 June."),
        (TUNNEL, f"{TUNNEL} It resolves NO if the tunnel does not open."),
        (TUNNEL, f"{TUNNEL} If the project is cancelled, this resolves NO."),
        (TUNNEL, f"{TUNNEL} One open lane also resolves YES."),
        (TUNNEL, f"{TUNNEL} The criteria have not changed."),
        (TUNNEL, f"[Read the rules] {TUNNEL}"),
        ("By the record.", "Note: 5 km is enough.\n\nBy the record.\n\nUpdate: not test runs."),
        ("", "By the official record."),
    ],
)
def test_a_clarification_or_a_mended_typo_asks_the_same(old, new):
    assert not may_differ(old, new)


def test_added_rules_are_read_against_the_question():
    rules = "By the record."
    assert may_differ(rules, f"{rules} If the tunnel opens, this resolves NO.", TUNNEL)
    assert not may_differ(rules, f"{rules} If the tunnel opens, this resolves YES.", TUNNEL)
