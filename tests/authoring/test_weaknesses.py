import pytest

from modelrank.authoring.results import Scorable, weaknesses_of
from tests.support.browser import words
from tests.support.world import START


def forecasts(likely, unlikely, count=400, group=str):
    """Half of the markets are likely and end YES 7 times in 10. The others do 3 times in 10."""
    made = []
    for n in range(count):
        said, tenths = (likely, 7) if n % 2 else (unlikely, 3)
        outcome = "YES" if n // 2 % 10 < tenths else "NO"
        about = "general", f"m{n}", START, "v", group(n)
        made.append(Scorable(*about, said, said, tenths / 10, outcome, f"Will m{n}?", "Why not."))
    return made


@pytest.mark.parametrize(
    ("likely", "unlikely", "habits"),
    [
        (0.7, 0.3, []),
        (0.9, 0.1, ["too bold"]),
        (0.55, 0.45, ["too timid"]),
        (0.85, 0.45, ["leans to YES"]),
        (0.55, 0.15, ["leans to NO"]),
        (0.99, 0.35, ["too bold", "leans to YES"]),
    ],
)
def test_a_planted_habit_is_named_and_no_other(likely, unlikely, habits):
    assert weaknesses_of(forecasts(likely, unlikely), 30).habits == habits


def test_the_figures_stand_beside_the_habit():
    bold, lean = weaknesses_of(forecasts(0.9, 0.1), 30).summary
    assert "favoured 90% on average, and that side won 70%" in bold
    assert lean == "It has no clear lean: it gave YES 50% on average, and 50% ended YES."


def test_related_markets_make_one_miss_and_no_habit():
    found = weaknesses_of(forecasts(0.99, 0.2, group=lambda n: f"g{n % 2}"), 30)
    assert found.habits == [] and "2 resolved groups" in found.summary[0]
    assert [(x.probability, x.outcome) for x in found.misses] == [(0.99, "NO"), (0.2, "YES")]
    assert found.misses[0].loss == pytest.approx(0.99**2 - 0.7**2)


def test_a_forecaster_that_gives_the_price_has_no_miss():
    assert weaknesses_of(forecasts(0.7, 0.3), 30).misses == []
    assert weaknesses_of([], 30).misses == []


@pytest.mark.slow
def test_a_strategys_page_lists_its_misses_and_keeps_private_reasons_private(arena, model, site):
    arena.user.write("notes.txt", "The bees are well.")
    arena.user.mandate("general", "---\ngeneralist: true\nfiles: notes.txt\n---\nForecast.\n")
    arena.configure(model.entry()).offer("lost", "won", "open")
    arena.wake()
    arena.pass_time(hours=1)
    arena.propose("lost", "NO")
    arena.propose("won", "YES")

    def shown():
        page = words(site(arena.user), "/strategies/general")
        return page.partition("What to mend")[2].partition("Unpaid positions")[0]

    own = shown()
    assert "Will lost happen? 70% 50% NO Because." in own and "Will won" not in own
    assert "latest 2 scored forecasts" in own and "Too early to name a habit" in own
    arena.configure(model.entry(), site={"public": True})
    public = shown()
    assert "Will lost happen? 70% 50% NO" in public and "Because." not in public
