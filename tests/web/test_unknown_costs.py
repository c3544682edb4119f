"""A sum of dollars says so when some of its calls have no known cost."""

import pytest
from sqlmodel import select

from modelrank.ledger.tables import Call
from tests.support.browser import words
from tests.support.home import sighting
from tests.support.models import failure


def test_the_total_of_calls_says_what_it_leaves_out(client):
    told = "5 calls are of unknown cost. Spend leaves out 5 calls"
    assert told in words(client, "/calls")
    assert told in words(client, "/calls?model=unpriced")
    assert "of unknown cost" not in words(client, "/calls?model=seer")


@pytest.mark.slow
def test_the_total_of_calls_says_what_it_counts_at_the_mean(user, site):
    rows = [
        sighting("a", model="m", probability=0.9, cost_usd=0.02),
        sighting("b", model="m", probability=0.9, cost_usd=""),
    ]
    user.configure().run("replay", user.tape(rows))

    page = words(site(user), "/calls")

    assert "1 call is of unknown cost. Spend counts such a call at its model's mean." in page
    assert "Spend $0.04" in page and "leaves out" not in page


def test_the_boards_total_names_the_models_that_it_leaves_out(client, replayed):
    assert "without unpriced, of unknown cost" in words(client, "/")
    printed = " ".join(replayed.run("board").out.split())
    assert "The total spend leaves out unpriced, of unknown cost." in printed


def test_a_wakeups_cost_remarks_on_a_failed_call_that_was_billed(world, model, site):
    model.behaviour = lambda body: failure(400)
    world.configure(model.entry(attempts=1)).offer("a")
    world.wake()
    client = site(world.user)
    address = f"/wakeups/{world.rows(Call)[0].wakeup}"
    assert "of unknown cost" not in words(client, address)

    with world.ledger.write() as session:
        call = session.exec(select(Call)).one()
        call.cost_usd = None
        call.charged_usd = 0.01  # as after a timeout, when the provider may have served it

    assert "1 call, 1 of unknown cost" in words(client, address)
