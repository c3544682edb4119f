import zlib

import pytest
from sqlmodel import delete

from modelrank.agents import stored_briefs
from modelrank.agents.stored_panels import stored_panels
from modelrank.ledger.seal import seal
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.panels import PanelBrief

ON = {"enabled": True}


@pytest.fixture
def sat(world, model):
    """One panel has sat, and its market has since been reworded and repriced."""
    world.user.write("figures.txt", "Hives: 12\n")
    world.user.mandate("general", "---\ngeneralist: true\nfiles: figures.txt\n---\nUse {care}.\n")
    world.configure(model.entry(), panels=ON)
    world.offer("m", "n", description="As the register has it.")
    world.offer("far", days=31)
    world.wake()
    with world.ledger.write() as session:
        market = session.get_one(Market, "m")
        market.question, market.description, market.price = "Settled: m", "It happened.", 0.99
    return world


def brief_of(world):
    with world.ledger.read() as session:
        (panel,) = stored_panels(session, world.clock.now())
        assert sorted(panel.markets) == ["m", "n"]
        return panel, stored_briefs.load(session, panel.wakeup, world.fleet.settings.wakeup)


def test_a_panels_brief_is_read_back_word_for_word_and_is_sealed(sat, model):
    panel, brief = brief_of(sat)
    assert panel.is_whole and brief.messages() == model.bodies[0]["messages"]
    assert "Hives: 12" in brief.messages()[1]["content"]
    seal(sat.ledger)
    assert "panel_briefs" not in sat.user.attempt("audit").out
    with sat.ledger.write() as session:
        session.get_one(PanelBrief, 1).packed = zlib.compress(b"{}")
    assert "panel_briefs" in sat.user.attempt("audit").out


def test_a_panel_from_before_briefs_were_kept_is_asked_by_its_stored_prompt(sat, model):
    with sat.ledger.write() as session:
        session.exec(delete(PanelBrief))
    panel, brief = brief_of(sat)
    assert not panel.is_whole and brief.messages() == model.bodies[0]["messages"]
    assert {card.id: card.price for card in brief.cards}["m"] == 0.5
    reworded = brief.adapted(show_price=True, instructions="Think twice.").messages()
    assert reworded[0]["content"].startswith("Think twice.")
    assert reworded[0]["content"].endswith("Use {care}.") and reworded[1] == brief.messages()[1]


def test_a_key_is_struck_from_a_stored_brief(world, model, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "sk-not-for-the-ledger")
    world.configure(model.entry(), panels=ON)
    world.offer("m", description="See https://example.org/?k=sk-not-for-the-ledger")
    world.wake()
    assert b"k=[redacted]" in zlib.decompress(world.rows(PanelBrief)[0].packed)
