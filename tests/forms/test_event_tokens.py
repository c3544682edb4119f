"""What an event saves, with the default settings and the rules of a typical outside market."""

import pytest

from modelrank.router.prices import request_tokens
from tests.support.home import UserHome, sighting

RULES = (
    "If {} finishes first in the final standings of the 2026 league season, this market resolves "
    "YES. It resolves NO as soon as that can no longer happen. A tie on points is broken as the "
    "league's own rules say. If the season is abandoned, or is not over by 31 December 2026, it "
    "resolves NO. The source is the league's official table."
)


def tokens_sent(user, model, *, as_event):
    rows = []
    for n in range(20):
        team = f"Team {n:02}"
        cells = {"question": f"Will {team} win the league?", "background": RULES.format(team)}
        leg = {"form": "choice", "label": team, "event_title": "Who will win the league?"}
        cells |= leg if as_event else {}
        rows.append(sighting(f"t{n}", price=0.05, group="league", **cells))
    model.requests.clear()
    user.configure(model.entry()).run("replay", user.tape(rows))
    assert len(user.export("forecasts")) == 20
    return sum(request_tokens(x["messages"], x.get("response_format")) for x in model.bodies)


@pytest.mark.slow
def test_twenty_legs_cost_at_most_a_third_of_the_tokens_of_a_plain_group(tmp_path, model):
    plain = tokens_sent(UserHome(tmp_path / "plain"), model, as_event=False)
    event = tokens_sent(UserHome(tmp_path / "event"), model, as_event=True)
    assert event <= plain / 3
