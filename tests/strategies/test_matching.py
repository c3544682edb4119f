import csv
import random
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from modelrank.feeds.forecastbench import read_forecastbench
from modelrank.feeds.tape import read_tape
from modelrank.fleet.replay.inputs import SAMPLE_TAPE
from modelrank.strategies.loader import BUNDLED, read_folder
from modelrank.strategies.matching import Matcher, Subject
from tests.support.home import GENERALIST, ROOT, real_data

# A seeded sample of ForecastBench, model-labelled with the mandates that fit each market's
# subject before any was matched. Do not tune on it.
SUBJECTS, SAMPLE_SEED = Path(__file__).with_name("subjects.csv"), 1225


@pytest.fixture(scope="module")
def bundled():
    return read_folder(BUNDLED).checked()


@pytest.fixture(scope="module")
def real_matches(bundled):
    tape = read_forecastbench(real_data("forecastbench"))
    return matched(bundled, reversed(tape.listings))


def matched(mandates, listings):
    subjects = {x.id: Subject(x.question, x.description, x.group or x.id) for x in listings}
    found = Matcher(mandates.values(), 2).match(list(subjects.values()))
    return dict(zip(subjects, found, strict=True))


def reached(user, question, description="", group="g", per_market=2):
    matcher = Matcher(read_folder(user.home.strategies).checked().values(), per_market)
    return {m.strategy: m.terms for m in matcher.match([Subject(question, description, group)])[0]}


def specialist(keywords):
    return f"---\nkeywords: {keywords}\n---\nThink hard.\n"


def test_most_labelled_markets_reach_a_fitting_specialist_first(real_matches, bundled):
    rows = csv.DictReader(SUBJECTS.read_text().splitlines())
    labels = {row["id"]: row["fitting"].split() for row in rows}
    assert list(labels) == random.Random(SAMPLE_SEED).sample(sorted(real_matches), 100)
    assert {name for fitting in labels.values() for name in fitting} <= set(bundled)
    first = sum(real_matches[market][0].strategy in fitting for market, fitting in labels.items())
    assert first >= 80


def test_every_real_market_is_taken_and_no_mandate_takes_a_tenth(real_matches):
    assert all(real_matches.values())
    load = Counter(match.strategy for found in real_matches.values() for match in found)
    assert max(load.values()) < len(real_matches) / 10


def test_the_sample_tape_gives_every_bundled_mandate_one_call(bundled):
    tape = read_tape(SAMPLE_TAPE)
    found, times = matched(bundled, tape.listings), defaultdict(set)
    for listing in tape.listings:
        times[found[listing.id][0].strategy].add(listing.time)
        assert listing.time < tape.endings[listing.id].known_at
    assert {name: len(seen) for name, seen in times.items()} == dict.fromkeys(bundled, 1)


@pytest.mark.parametrize(
    ("keyword", "question"),
    [
        ("tariff", "Will TARIFFS rise?"),
        ("El Nino", "Will an El Niño begin?"),
        ("S&P 500", "Will the S&P 500's close be higher?"),
        ("treaty", "Will two treaties lapse?"),
        ("台湾", "台湾会举行选举吗"),
    ],
)
def test_a_keyword_matches_whatever_its_case_number_or_accents(user, keyword, question):
    user.mandate("general")
    user.mandate("mine", specialist(keyword))
    assert reached(user, question) == {"mine": (keyword,)}


@pytest.mark.parametrize(
    ("keyword", "question"),
    [
        ("WHO", "Who will win?"),
        ("oil", "Will the soil dry?"),
        ("rate cut", "Will they cut a rate?"),
    ],
)
def test_generalists_take_what_only_resembles_a_keyword(user, keyword, question):
    user.mandate("general")
    user.mandate("mine", specialist(keyword))
    assert reached(user, question) == {"general": ()}


def test_a_mandate_without_keywords_matches_by_its_title(user):
    user.mandate("mine", "---\ntitle: Honey and bees\n---\nCount the hives.\n")
    assert reached(user, "Will honey cost more?") == {"mine": ("honey",)}
    assert reached(user, "Will milk cost more?") == {}


def test_one_keyword_in_the_small_print_is_not_enough(user):
    user.mandate("mine", specialist("copper, smelter, Codelco"))
    assert reached(user, "Will it rise?", "Unlike copper.") == {}
    assert list(reached(user, "Will it rise?", "Copper from a Codelco smelter.")) == ["mine"]


def test_a_runner_up_shares_a_market_only_when_it_is_close(user):
    user.mandate("metals", specialist("copper, smelter"))
    user.mandate("andes", specialist("Chile"))
    assert set(reached(user, "Will Chile tax copper?")) == {"metals", "andes"}
    assert len(reached(user, "Will Chile tax copper?", per_market=1)) == 1
    assert list(reached(user, "Will Chile shut a copper smelter?")) == ["metals"]


def test_a_disabled_mandate_is_given_nothing(user):
    user.mandate("general")
    user.mandate("mine", "---\nkeywords: copper\nenabled: false\n---\nThink hard.\n")
    assert list(reached(user, "Will copper rise?")) == ["general"]


def test_generalists_share_the_rest_and_keep_an_event_together(user):
    for name in "abc":
        user.mandate(name, GENERALIST)
    load = Counter(name for n in range(60) for name in reached(user, "?", "", str(n), 1))
    assert min(load[name] for name in "abc") >= 10
    assert reached(user, "One?", per_market=1) == reached(user, "Another?", per_market=1)


@pytest.mark.slow
def test_scikit_learn_waits_for_the_first_match():
    script = (
        "import sys\n"
        "from modelrank.strategies import loader, matching\n"
        "matcher = matching.Matcher(loader.read_folder(loader.BUNDLED).mandates.values(), 2)\n"
        "assert matcher.digest and 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
