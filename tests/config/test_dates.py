from datetime import date

import pytest

from modelrank.config.errors import InputError
from modelrank.config.starter import starter_settings

MODEL = '[[models]]\nname = "m"\nmodel = "openai/m"\n'


def settings_with(user, text):
    user.write("modelrank.toml", text)
    return user.home.settings()


@pytest.mark.parametrize(
    ("lines", "clean"),
    [
        ("released = 2025-03-14", date(2025, 3, 14)),
        ('released = "14 March 2025"', date(2025, 3, 14)),
        ("released = 2025-03-14T09:00:00Z", date(2025, 3, 14)),
        ('cutoff = "2024-02"', date(2024, 3, 30)),
        ('cutoff = "Feb 2024"', date(2024, 3, 30)),
        ('cutoff = "2025-01"\nreleased = 2025-08-05', date(2025, 3, 2)),
        ("cutoff = 2025-01-20\nreleased = 2025-02-01", date(2025, 2, 1)),
        ("", None),
    ],
)
def test_the_stated_clean_date_is_the_earlier_of_the_two(user, lines, clean):
    assert settings_with(user, MODEL + lines).models[0].stated_clean_date == clean


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("released = 9000-01-01", ":4: models.released is in the future"),
        ('cutoff = "9999-12"', ":4: models.cutoff is in the future"),
        ('released = 2025-01-01\ncutoff = "2025-02"', ":5: models.cutoff is 2025-02-28, after"),
        ("cutoff = 2025", ":4: models.cutoff must be a day"),
        ('released = "03/04/2025"', ":4: models.released must be a day"),
        ('[[entrants]]\nname = "r"\nmodels = ["m"]\ncutoff = "2025-01"', ":7: entrants.cutoff"),
    ],
)
def test_a_date_that_cannot_be_right_is_refused_with_its_line(user, lines, fault):
    with pytest.raises(InputError, match=fault):
        settings_with(user, MODEL + lines)


def test_init_leaves_a_line_to_fill_in_for_each_model(user):
    text = starter_settings({"openai/a": "OPENAI_API_KEY", "openai/b": "OPENAI_API_KEY"}, [])
    filled = text.replace("# released = YYYY-MM-DD", "released = 2025-03-14")
    assert [x.released for x in settings_with(user, filled).models] == [date(2025, 3, 14)] * 2
    assert [x.released for x in settings_with(user, text).models] == [None, None]
