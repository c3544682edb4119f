"""`compare` on the ledger's stored briefs."""

import pytest

from tests.support.entrants import CALL_USD
from tests.support.home import sighting
from tests.support.models import forecasting, markets_in

pytestmark = pytest.mark.slow
INFORMED = "---\nkeywords: honey\n---\nAsk the keepers.\n"
# Four briefs of honey, on the first four days, and one of milk.
RULES = {"panels": {"enabled": True}, "leaderboard": {"min_groups": 8}, "wakeup": {"group_size": 4}}


def by_mandate(body):
    """Knows the outcomes under a mandate that asks the keepers, and else says 60%."""
    if "keepers" not in body["messages"][0]["content"]:
        return forecasting(60)(body)
    return forecasting(lambda m, _: 90 if int(m["question"].split()[2]) % 4 else 10)(body)


def with_history(user, model, **entry):
    """The honey strategy has run, and its file has been edited since."""
    user.mandate("general")
    user.mandate("honey", "---\nkeywords: honey\n---\nCount the hives.\n")
    ended = {"resolved_at": "2026-01-31T00:00:00Z"}
    rows = [
        sighting(f"honey {n}", day=1 + n // 4, outcome="YES" if n % 4 else "NO", **ended)
        for n in range(16)
    ]
    rows += [sighting("milk 1", day=5, outcome="YES", **ended), sighting("honey 99", day=6)]
    model.behaviour = by_mandate
    user.configure(model.entry(), **RULES).run("replay", user.tape(rows))
    user.configure(model.entry(**entry), **RULES).mandate("honey", INFORMED)
    return user


def test_only_the_new_version_is_paid_for_on_the_briefs_as_they_were(any_user, model):
    user = with_history(any_user, model, released="2025-12-01")
    first = {body["messages"][1]["content"] for body in model.bodies}
    before = user.board()["small"]
    forecasts = user.export("forecasts")
    model.requests.clear()

    stated = user.run("compare", "honey", "--estimate").err
    assert "Using 4 stored briefs" in stated and "16 resolved markets, in 16 groups" in stated
    assert "a difference of about 0.108 in Brier score" in stated and "Warning" not in stated
    assert "Reusing 4 stored answers" in stated and "about 4 calls" in stated and not model.requests

    report = user.run("compare", "honey", "--json").json
    brier = report["figures"]["brier"]
    assert (brier["a"], brier["b"], brier["verdict"]) == (
        pytest.approx(0.21),
        pytest.approx(0.01),
        "b",
    )
    assert (report["calls"], report["cost_usd"]) == (4, pytest.approx(4 * CALL_USD))
    assert len(model.bodies) == 4 and {x["messages"][1]["content"] for x in model.bodies} <= first
    assert [x["outcome"] for x in report["a"]["to_mend"]["misses"]] == ["NO"] * 4

    again = user.run("compare", "honey")
    assert "Reusing 8 stored answers" in again.err and "for 0 new calls" in again.out
    after = user.board()["small"]
    assert {name for name in after if after[name] != before[name]} == {
        "bill_usd",
        "bill_by_purpose",
    }
    assert after["bill_by_purpose"]["trial"] == pytest.approx(4 * CALL_USD)
    assert user.export("forecasts") == forecasts


@pytest.mark.parametrize(
    ("released", "briefs", "said"),
    [
        ("2026-01-03", 2, "It takes only those from 2026-01-03 on"),
        ("2026-01-04", 4, "outcomes. Those from 2026-01-04 on, which it cannot, make 4 groups"),
        (None, 4, "Warning: small may remember these outcomes"),
    ],
)
def test_clean_briefs_are_preferred(user, model, released, briefs, said):
    stated = with_history(user, model, released=released).run("compare", "honey", "--estimate").err
    assert f"Using {briefs} stored briefs" in stated and said in stated


def test_a_tape_too_is_cut_to_what_the_model_cannot_remember(user, model):
    with_history(user, model, released="2026-01-03")
    stated = user.run("compare", "honey", "--estimate", "--tape", user.path / "tape.csv").err
    assert "8 resolved markets" in stated and "It takes only those from 2026-01-03 on" in stated


def test_a_new_mandate_takes_the_briefs_whose_markets_would_reach_it(user, model):
    with_history(user, model).mandate("honey", "---\nkeywords: wax\n---\nCount the hives.\n")
    user.mandate("keepers", INFORMED)
    model.requests.clear()
    report = user.run("compare", "general", "keepers", "--json").json
    # Only the generalist's own brief has an answer under its mandate.
    assert (report["forecasts"], report["calls"]) == (17, 9)
    assert "Will honey 99 happen?" not in str([markets_in(body) for body in model.bodies])


def test_it_says_that_a_change_of_sources_is_not_tested(user, model):
    with_history(user, model).mandate("honey", INFORMED.replace("honey", "honey\nsearch: bees"))
    assert "only the change of wording is tested" in user.run("compare", "honey", "--estimate").err


def test_with_too_few_briefs_it_says_so_and_takes_the_sample(user, model):
    with_history(user, model).configure(model.entry())
    stated = user.run("compare", "honey", "--estimate", "--all-markets").err
    assert "stored briefs give 17 of the 30 groups needed" in stated and "bundled sample" in stated


def test_a_model_that_searches_is_refused(user, model):
    with_history(user, model, params={"web_search_options": {}})
    ran = user.attempt("compare", "honey")
    assert ran.code == 1 and "would see the outcomes" in ran.err
