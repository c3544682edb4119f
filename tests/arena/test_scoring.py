import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelrank.arena.amounts import typed
from modelrank.arena.catalysts import load_types
from modelrank.arena.scoring import field_score, is_correct, prediction_score
from modelrank.arena.standings import pairs, standings

HEADER = "model,event,field,predicted,actual,scale\n"
SPECS = {spec.name: spec for name in ("earnings", "macro") for spec in load_types()[name].fields}
figures = st.floats(-1e6, 1e6)


def scored(user, rows, header=HEADER):
    found = user.run("arena", "score", user.write("rows.csv", header + rows), "--json").json
    return {m["model"]: (m["avg_score"], m["correct"], m["resolved"]) for m in found["models"]}


@given(figures, figures, figures, st.floats(1e-3, 1e3))
def test_a_nearer_estimate_never_scores_less(first, second, actual, scale):
    near, far = sorted((first, second), key=lambda value: abs(value - actual))
    assert 100 >= field_score(near, actual, scale) >= field_score(far, actual, scale) >= 0


def test_seventy_is_correct_although_floats_fall_short_of_it():
    assert field_score(1.0, 1.3, 100) <= 70 and field_score(4.1, 4.4, 100) < 70
    assert is_correct(prediction_score([field_score(4.1, 4.4, 100)]))
    assert not is_correct(prediction_score([69.999999]))


def test_a_file_is_scored_by_event(user):
    rows = """a,MU,revenue,19.0,23.86,10
a,Fed,decision, Hold ,HOLD,
A,fed,dots,3.4,,100
b,MU,revenue,,23.86,10
b,Fed,dots,3.4,,100
c,Later,decision,cut,,
"""
    assert scored(user, rows) == {"a": (75.7, 1, 2), "b": (0, 0, 2), "c": (None, 0, 0)}
    assert "75.7" in user.run("arena", "score", user.path / "rows.csv").out


@pytest.mark.parametrize(
    "row",
    ["revenue,19.0B,23.86B", 'revenue,19,"$23,860M"', "sales,19,23.86B", "sales,$19 bn,23.86B"],
)
def test_sizes_in_a_file_are_understood(user, row):
    assert scored(user, f"a,MU,{row},10\n") == {"a": (51.4, 0, 1)}


def test_a_unit_column_settles_mixed_sizes(user):
    header = HEADER.replace("\n", ",unit\n")
    assert scored(user, "a,MU,sales,19B,23860M,10,USD billion\n", header)["a"][0] == 51.4


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,MU,sales,19B,23860M,10", ":2: sales: the figures differ in unit"),
        ("a,MU,sales,19000,23.86B,10", ":2: sales: the figures differ in unit"),
        ("a,MU,sales,18-20,23.86,10", ':2: predicted "18-20" is a range'),
        ("a,MU,eps,1.2 adjusted,1.1 GAAP,100", "GAAP and adjusted"),
        ("a,MU,x,1,2,10\nb,MU,x,1,3,10", ':3: actual differs from "2" on line 2'),
        ("a,MU,x,1,2,10\na,MU,x,2,2,10", ":3: a already has another prediction"),
        ("a,MU,x,1,2,-1", ":2: scale must be above 0"),
        ("", "no rows"),
    ],
)
def test_a_doubtful_file_is_refused(user, rows, message):
    ran = user.attempt("arena", "score", user.write("rows.csv", HEADER + rows))
    assert ran.code == 1 and message in ran.err and not ran.out


def test_figures_apart_by_any_power_of_a_thousand_are_asked_about(user):
    powers = (-12, -9, -6, -3, 3, 6, 9, 12, 0, 1)
    rows = "".join(f"m{n},MU,x,{2 * 10.0**power:.12f},2,10\n" for n, power in enumerate(powers))
    ran = user.run("arena", "score", user.write("rows.csv", HEADER + rows))
    assert (ran.out + ran.err).count("are they in the same unit?") == 8


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        *(("revenue", t, 23.86) for t in ("23.86B", "$23,860M", "23,86 bn", "USD 23.86 billion")),
        *(("revenue", t, 23.86) for t in ("23,860,000,000", "2.386E+10", "23 860 million")),
        *(("eps_gaap", t, -0.12) for t in ("(0.12)", "-$0.12", "$-0.12", "−0.12 GAAP")),
        ("eps_adjusted", "$1.30 non-GAAP", 1.3),
        ("gross_margin", "73.4%", 73.4),
        ("gross_margin", "0.5%", 0.5),
        ("stock_reaction", "+3.2 %", 3.2),
        *(("rate_change", t, -25) for t in ("-25", "-25bp", "-0.25%")),
        *(("payrolls", t, 150) for t in ("150K", "+150,000", "150 thousand jobs")),
        *(("decision", t, "HOLD") for t in ("hold", " No change ")),
    ],
)
def test_an_actual_as_people_type_it(field, text, value):
    assert typed(SPECS[field], text) == value


@pytest.mark.parametrize(
    ("field", "text", "cause"),
    [
        ("revenue", "23860", "does not say its size"),
        ("revenue", "850", "850B or 850M"),
        ("revenue", "23860B", "above 1000"),
        ("revenue", "€23.86B", "not in USD billion"),
        ("revenue", "23-24B", "range"),
        ("eps_gaap", "1.30 adjusted", "is adjusted"),
        ("eps_gaap", "1,300", "ambiguous"),
        ("eps_gaap", "30 cents", "not in USD per share"),
        ("gross_margin", "0.734", "may be meant as 73.4"),
        ("rate_change", "-0.25", "may be meant as -25"),
        ("rate_change", "25 bp cut", "not in basis points"),
        ("decision", "skip", "not one of: HOLD, CUT, HIKE"),
    ],
)
def test_an_ambiguous_actual_is_refused_with_the_cause(field, text, cause):
    with pytest.raises(ValueError, match=cause):
        typed(SPECS[field], text)


@pytest.mark.slow
def test_ten_equal_models_seldom_get_a_clear_pair():
    random, names = np.random.default_rng(3), list("abcdefghij")
    runs = [
        {name: dict(enumerate(random.uniform(0, 100, 40))) for name in names} for _ in range(40)
    ]
    assert sum(any(pair.is_clear for pair in pairs(scores, names)) for scores in runs) <= 4
    ahead = runs[0] | {"a": dict.fromkeys(range(40), 100.0)}
    assert all(pair.is_clear for pair in pairs(ahead, names) if pair.model == "a")
    assert [row.rank_range for row in standings(ahead)[:2]] == [(1, 1), (2, 10)]
    short = {name: dict(list(own.items())[:29]) for name, own in ahead.items()}
    assert standings(short)[0].rank_range == (1, 10)
