import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelrank.entrants.quantity_brief import QuantityBrief
from modelrank.forms.quantity import LEVELS, QuantityForm, Scale
from modelrank.router.request import InvalidReply
from modelrank.stats.distributions import from_percentiles

SALES = Scale("USD million", lower=0, expected=(800, 2000))
RISING = [900, 1000, 1100, 1200, 1300, 1400, 1500]


def read(scale, values):
    return QuantityForm(scale, 100).read(json.dumps(dict(zip(LEVELS, values, strict=False))))


def test_rising_percentiles_are_kept_and_the_distribution_passes_through_them():
    answer = read(SALES, RISING)
    assert list(answer.values.values()) == RISING
    assert not answer.mended
    distribution = from_percentiles(answer.values, *SALES.bounds)
    assert distribution.cdf(RISING) == pytest.approx(list(LEVELS.values()))


def test_reversed_percentiles_are_mended_and_a_stated_size_is_converted():
    answer = read(SALES, ["$1.5B", "1,400", "1.3 billion", 1200.0, 1100, 1000, "900 million"])
    assert list(answer.values.values()) == RISING
    assert answer.mended


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ([x * 1e6 for x in RISING], "far from the expected"),
        ([x / 1e3 for x in RISING], "in USD million"),
        ([-x for x in RISING], "cannot be under 0"),
        (["5 EUR", *RISING[1:]], "is not in USD million"),
        (RISING[:6], '"p95": is missing'),
        ([float("nan"), *RISING[1:]], "finite"),
        ([True, [], {}, "soon", 10**400, 1, 2], "not a number"),
    ],
)
def test_what_cannot_be_mended_is_asked_again(values, fault):
    with pytest.raises(InvalidReply, match=fault):
        read(SALES, values)


def test_dates_are_asked_for_and_read_as_dates():
    scale = Scale(dated=True)
    brief = QuantityBrief("When?", "", scale, datetime(2026, 1, 1, tzinfo=UTC))
    assert "YYYY-MM-DD" in brief.messages()[1]["content"]
    answer = read(scale, [*(f"2026-0{month}-01" for month in range(1, 7)), "1 July 2026"])
    assert scale.written(answer.values[0.95]) == "2026-07-01"
    with pytest.raises(InvalidReply, match="not a date"):
        read(scale, RISING)


def test_answers_are_pooled_by_percentile():
    answers = [read(SALES, [x + shift for x in RISING]) for shift in (0, 10, 500)]
    pooled = QuantityForm(SALES, 100).pooled(answers, max)
    assert list(pooled.values.values()) == [x + 10 for x in RISING]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 100) | st.sampled_from([0, 5, 100]), min_size=7, max_size=7))
def test_any_figures_make_a_distribution_within_the_bounds(values):
    scale = Scale("%", lower=0, upper=100)
    answer = read(scale, values)
    assert (np.diff(list(answer.values.values())) > 0).all()
    chances = from_percentiles(answer.values, *scale.bounds).cdf(np.linspace(0, 100, 201))
    assert (np.diff(chances) >= 0).all()
    assert (chances[0], chances[-1]) == (0, 1)
