import json
from math import log

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelrank.forms.quantity import LEVELS, QuantityForm
from modelrank.venues.payloads import Axis, continuous_cdf, per_category, probability_yes
from modelrank.venues.posts import questions_in
from tests.support.home import real_data
from tests.support.metaculus import fault_of, ranged

# In widths of the range: inside, on its ends, crowded, and far outside.
PLACES = st.lists(
    st.floats(-0.5, 1.5) | st.sampled_from([0, 1, 0.5, 0.5 + 1e-13]) | st.floats(-1e30, 1e30),
    min_size=7,
    max_size=7,
)
CROWDED = PLACES | PLACES.map(lambda places: places[:1] * 7)


def check(question, axis, places):
    values = (axis.low + place * (axis.high - axis.low) for place in places)
    cdf = continuous_cdf(dict(zip(LEVELS.values(), values, strict=True)), axis)
    assert fault_of(question, json.loads(json.dumps({"continuous_cdf": cdf}))) is None


@pytest.mark.slow
def test_no_percentiles_give_an_invalid_forecast_for_a_recorded_post():
    posts = json.loads(real_data("replies/metaculus/posts.json").read_text())
    found = [posted for post in posts for posted in questions_in(post)]
    ranges = [(posted.reply, axis) for posted in found if (axis := posted.asked()[1])]
    assert len(ranges) == 8

    @given(CROWDED)
    def holds(places):
        for question, axis in ranges:
            check(question, axis, places)

    holds()


@pytest.mark.slow
@settings(max_examples=300)
@given(
    places=CROWDED,
    low=st.floats(-1e9, 1e9),
    width=st.floats(1e-3, 1e12),
    gap=st.none() | st.floats(1e-4, 1e3),
    falling=st.booleans(),
    bounds=st.tuples(st.booleans(), st.booleans()),
    steps=st.integers(1, 2000) | st.just(200),
)
def test_nor_for_any_range_scale_bound_or_number_of_steps(
    places, low, width, gap, falling, bounds, steps
):
    high = low + width
    zero = gap and (high + gap * max(width, 1) if falling else low - gap * max(width, 1))
    question = ranged(low, high, zero, below=bounds[0], above=bounds[1], steps=steps)
    check(question | {"type": "numeric"}, Axis(low, high, zero, *bounds, steps), places)


def test_a_log_scale_puts_a_value_where_metaculus_does():
    axis = Axis(27, 5000, 0, False, True, 200)
    assert axis.place(71) * 200 == pytest.approx(37.03, abs=0.005)
    cdf = continuous_cdf({0.1: 40, 0.5: 71, 0.9: 600}, axis)
    assert cdf[37] == pytest.approx(0.5, abs=0.01)
    assert cdf[round(200 * log(600 / 27) / log(5000 / 27))] == pytest.approx(0.9, abs=0.01)


def test_certainty_stays_near_the_value_that_was_given():
    cdf = continuous_cdf(dict.fromkeys(LEVELS.values(), 50.2), Axis(0, 100, None, True, True, 200))
    assert cdf[103] - cdf[98] > 0.98


@given(st.lists(st.floats(0, 1), min_size=2, max_size=200))
def test_any_chances_give_a_valid_forecast(chances):
    named = {str(place): chance for place, chance in enumerate(chances)}
    choice = {"type": "multiple_choice", "options": list(named)}
    assert fault_of(choice, {"probability_yes_per_category": per_category(named)}) is None
    assert fault_of({"type": "binary"}, {"probability_yes": probability_yes(chances[0])}) is None


@pytest.mark.parametrize(
    "cdf",
    [
        [0, 1],
        [0, 0.00001, *(n / 50 for n in range(2, 51))],
        [0, *(0.81 + n * 0.19 / 49 for n in range(50))],
        [0.001, *(n / 50 for n in range(1, 51))],
        [*(n / 50 for n in range(50)), 0.999],
    ],
)
def test_the_loopback_venue_refuses_each_broken_rule(cdf):
    question = {"type": "discrete", **ranged(0, 50, steps=50)}
    assert fault_of(question, {"continuous_cdf": [n / 50 for n in range(51)]}) is None
    assert fault_of(question, {"continuous_cdf": cdf})


def sent(axis, values, dated=False):
    """The curve for an answer, after it has been read, stored and read again."""
    form = QuantityForm(axis.scale("", dated=dated), 100)
    answer = form.read(json.dumps(dict(zip(LEVELS, values, strict=True)) | {"reason": "So."}))
    return continuous_cdf(form.from_data(form.to_data(answer)).values, axis)


@pytest.mark.parametrize(
    ("low", "high", "zero", "values", "below", "above"),
    [
        (0, 100, None, [60, 80, *[100] * 5], 0, 0.05),
        (0, 100, None, [100] * 7, 0, 0.05),
        (1, 100, 0, [60, 80, *[100] * 5], 0, 0.05),
        (0, 100, None, [*[0] * 5, 20, 40], 0.05, 0),
        (0, 100, None, [60, 80, *[100] * 4, 120], 0, 0.1),
        (1e6, 1e6 + 10, None, [1e6 + 9] * 7, 0, 0),
        (0, 66.66666666, None, [60, 62, *[66.6667] * 5], 0, 0.05),  # as the prompt rounds it
    ],
)
def test_percentiles_on_an_open_bound_stay_inside_it(low, high, zero, values, below, above):
    cdf = sent(Axis(low, high, zero, True, True, 200), values)
    assert (cdf[0], 1 - cdf[-1]) == pytest.approx((below, above), abs=0.01)


def test_dates_on_the_first_day_of_a_range_stay_inside_it():
    noon = 1767268800  # of 1 January 2026
    axis = Axis(noon, noon + 90 * 86_400, None, True, True, 200)
    cdf = sent(axis, [*["2026-01-01"] * 5, "2026-01-10", "2026-01-20"], dated=True)
    assert cdf[0] == pytest.approx(0.05, abs=0.01)
