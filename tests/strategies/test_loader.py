import pytest

from modelrank.config.errors import InputError
from modelrank.config.trading import Strategies
from modelrank.strategies.loader import load_mandates
from modelrank.strategies.mandate import read_mandate

CLEAN = "---\ntitle: Tin\nkeywords: [tin, no, 1:30]\nschedule: every 6h\n---\nTin and solder.\n"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("\n", "  \n"),
        CLEAN.replace("title", "Title").replace("[tin, no, 1:30]", "tin, no, 1:30"),
        CLEAN.replace("schedule", "cash:\nschedule"),
    ],
)
def test_a_mandate_as_people_save_it_is_the_same_version(user, saved):
    clean = read_mandate(user.mandate("tin", CLEAN))
    assert clean.front.keywords == ("tin", "no", "1:30")
    assert read_mandate(user.mandate("tin", saved)).version == clean.version


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Just text.", ":1: must start with front matter"),
        (CLEAN.replace("Tin and solder.", ""), ":5: has no text"),
        (
            CLEAN.replace("keywords", "keyword"),
            ':3: keyword is not a known key. Did you mean "keyw',
        ),
        (CLEAN.replace("every 6h", "0 0 31 2 *"), ":4: schedule"),
        (CLEAN.replace("every 6h", "*/5 * * * *"), ":4: .*quotes"),
        (CLEAN.replace("Tin\n", "Tin: a metal\n"), ":2: .*quotes"),
        (CLEAN.replace("schedule: every 6h", "title: Again"), ":4: title is also set on line 2"),
        (CLEAN.replace("[tin", "[" * 5000), "levels|nesting"),
        (CLEAN + "x" * 100_000, "limit"),
    ],
    ids=range(9),
)
def test_a_broken_mandate_is_named_with_its_line(user, text, message):
    with pytest.raises(InputError, match=message):
        read_mandate(user.mandate("tin", text))


def test_the_users_mandates_add_to_the_bundled_ones_and_override_them(user):
    bundled = load_mandates(user.home.strategies, Strategies()).checked()
    first, second, third = list(bundled)[:3]
    for name, text in (("tin", CLEAN), (first, CLEAN), (second, "Broken.")):
        user.mandate(name, text)
    loaded = load_mandates(user.home.strategies, Strategies(disabled=(third,)))
    assert set(loaded.mandates) == {*bundled, "tin"} - {second} and loaded.broken == {second}
    assert loaded.mandates[first].body == "Tin and solder."
    assert not loaded.mandates[third].front.enabled
    own = load_mandates(user.home.strategies, Strategies(bundled=False))
    assert set(own.mandates) == {"tin", first}
