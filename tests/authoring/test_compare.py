import pytest

from tests.support.home import UserHome, sighting
from tests.support.models import failure, forecasting, markets_in

INFORMED = "---\nkeywords: honey\n---\nAsk the keepers.\n"


def informed_by_the_draft(body):
    """Knows the outcomes under the draft, and says 60% under any other mandate."""
    if "keepers" not in body["messages"][0]["content"]:
        return forecasting(60)(body)
    return forecasting(lambda m, _: 90 if int(m["question"].split()[2]) % 4 else 10)(body)


@pytest.fixture
def drafted(honey, model):
    model.behaviour = informed_by_the_draft
    draft, tape = honey.write("honey.md", INFORMED), honey.path / "tape.csv"
    return lambda *more: honey.attempt("compare", "honey", draft, "--tape", tape, *more)


def recorded(probability, count=40):
    """One forecast a day, each resolved before the next. One in four comes true."""
    return [
        sighting(f"m{n}", price=0.5, model="sage", probability=probability, cost_usd=0.01)
        | {"time": f"2026-01-01T00:{n:02}:00Z", "resolved_at": f"2026-01-01T00:{n:02}:30Z"}
        | {"outcome": "NO" if n % 4 else "YES"}
        for n in range(count)
    ]


def test_the_better_mandate_wins_on_the_same_markets(honey, drafted, model):
    ran = drafted("--json")
    brier, resolved = (ran.json["figures"][name] for name in ("brier", "resolved"))
    assert (brier["a"], brier["b"]) == pytest.approx((0.75 * 0.16 + 0.25 * 0.36, 0.01))
    assert brier["interval"][0] < brier["difference"] == pytest.approx(-0.2)
    assert (brier["verdict"], brier["groups"]) == ("b", 40) and resolved["b"] > resolved["a"] > 0
    asked = [m["question"] for body in model.bodies for m in markets_in(body).values()]
    assert sorted(asked) == sorted([f"Will honey {n} happen?" for n in range(40)] * 2)
    assert (ran.json["calls"], ran.json["cost_usd"]) == (10, pytest.approx(0.014))
    assert {row["purpose"] for row in honey.export("calls")} == {"trial"}
    assert honey.export("bets") == honey.export("forecasts") == honey.export("markets") == []


@pytest.mark.slow
def test_the_cost_is_stated_before_any_call(drafted, model):
    assert "Likely cost: about $0.0" in (stated := drafted("--estimate").err)
    assert "about 10 calls" in stated and not model.requests
    assert "41 resolved markets" in drafted("--estimate", "--all-markets").err


@pytest.mark.slow
def test_the_budget_stops_it_and_paid_replies_are_reused(honey, drafted, model):
    honey.configure(model.entry(max_output_tokens=100), budget={"usd_per_day": 0.008})
    stopped = drafted()
    assert stopped.code == 1 and "budget" in stopped.err
    assert 0 < len(model.requests) * 0.0014 <= 0.008
    honey.configure(model.entry(max_output_tokens=100))
    finished, again = drafted("--json").json, drafted("--json").json
    assert len(model.requests) == 10
    assert (again["figures"], again["cost_usd"]) == (finished["figures"], 0)


@pytest.mark.slow
def test_scores_pair_only_what_both_sides_forecast(drafted, model):
    def stumbling(body):
        fails = "keepers" in str(body) and "honey 0 " in str(body["messages"])
        return "No idea." if fails else informed_by_the_draft(body)

    model.behaviour = stumbling
    ran = drafted("--json")
    assert ran.json["forecasts"] == 32 and "1 of 10 wakeups failed" in ran.err
    assert [ran.json[side]["failed_wakeups"] for side in "ab"] == [0, 1]


@pytest.mark.slow
def test_a_model_that_is_down_gives_no_result(drafted, model):
    model.behaviour = lambda body: failure(400)
    ran = drafted()
    assert (ran.code, ran.out) == (1, "")


@pytest.mark.slow
def test_a_tried_version_can_be_compared_after_the_file_is_edited(honey, model):
    model.behaviour, tape = informed_by_the_draft, honey.path / "tape.csv"
    old = honey.run("strategy", "try", "honey", "--tape", tape, "--json").json["version"]
    honey.mandate("honey", INFORMED)
    assert f"A: honey@{old}" in honey.run("compare", "honey", "--tape", tape).out
    shown = honey.run("compare", f"honey@{old[:6]}", "--tape", tape).out
    assert f"B: honey@{old}" in shown
    assert next(line for line in shown.splitlines() if line.startswith("Brier")).endswith(" A")


@pytest.mark.slow
def test_each_version_that_was_checked_is_remembered(honey, model):
    tape = honey.path / "tape.csv"
    checked = honey.run("strategy", "check", "honey").out.split()[0]
    honey.mandate("honey", INFORMED)
    edited = honey.run("strategy", "check", "honey").out.split()[0]
    report = honey.run("compare", "honey", "--tape", tape, "--json").json
    assert (report["a"]["name"], report["b"]["name"]) == (checked, edited)


@pytest.mark.slow
def test_it_shows_where_the_new_version_lost_to_the_price(honey, drafted, model):
    model.behaviour = forecasting(lambda m, _: 99 if "honey 8 " in m["question"] else 75)
    shown = " ".join(drafted().out.partition("It lost most")[2].split())
    worst = "Will honey 8 happen? It said 99.0% against a price of 50%, and the outcome was NO."
    assert shown.startswith(f"against the price on these: {worst} | Because.")
    assert shown.count("the outcome was NO") == 5 and "was YES" not in shown


@pytest.mark.slow
def test_several_tries_on_the_same_briefs_bring_a_caution(honey, drafted):
    told = []
    for advice in ("One.", "Two.", "Two.", "Three."):
        honey.write("honey.md", INFORMED + advice)
        told.append("3 tries on these briefs. The best of them will look better" in drafted().err)
    assert told == [False, False, False, True]
    other = honey.tape([sighting("honey 1", outcome="YES")], "other.csv")
    assert drafted("--tape", other, "--json").json["tries"] == 1


@pytest.mark.slow
def test_an_edited_copy_is_compared_with_the_bundled_mandate(honey):
    honey.run("strategy", "new", "oil")
    copy = honey.home.strategies / "oil.md"
    copy.write_text(copy.read_text() + "Watch the tankers.\n")
    edited = honey.run("compare", "oil", "--json").json
    assert edited["a"] == honey.run("compare", "oil@bundled", "oil", "--json").json["a"]
    assert edited["forecasts"] == 3


@pytest.mark.slow
def test_settings_are_compared_on_the_ledgers_forecasts_for_nothing(any_user, model, tmp_path):
    any_user.configure(model.entry())
    tape = any_user.tape(recorded(0.7))
    any_user.run("replay", tape)
    before = any_user.export("bets"), any_user.export("calls")
    report = any_user.run("compare", "sizing.kelly_fraction=0.01", "--json").json

    timid = UserHome(tmp_path / "timid").configure(sizing={"kelly_fraction": 0.01})
    timid.run("replay", tape)
    resolved = report["figures"]["resolved"]
    assert resolved["a"] == pytest.approx(any_user.board()["sage"]["resolved"])
    assert resolved["b"] == pytest.approx(timid.board()["sage"]["resolved"])
    assert (resolved["verdict"], report["figures"]["brier"]["verdict"]) == ("b", "same")
    assert (any_user.export("bets"), any_user.export("calls")) == before
    assert not model.requests and report["cost_usd"] == 0


@pytest.mark.slow
def test_calibration_is_seen_to_mend_a_biased_forecaster(user):
    sides = "calibration.enabled=false", "calibration.min_markets=5, calibration.blend_markets=5"
    report = user.run("compare", *sides, "--tape", user.tape(recorded(0.7)), "--json").json
    assert report["figures"]["calibrated_brier"]["verdict"] == "b"


@pytest.mark.slow
def test_related_markets_count_as_one_piece_of_evidence(user):
    rows = [row | {"group": f"g{n // 10}"} for n, row in enumerate(recorded(0.7))]
    shown = user.run("compare", "sizing.min_edge=0.5", "--tape", user.tape(rows)).out
    assert "in 4 groups" in shown and "too early" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["honey", "sizing.min_edge=0.1"], "not one of each"),
        (["honey"], "No other version"),
        (["honey", "honey"], "same prompts"),
        (["sizing.kelly_fraction=0.25"], "same settings"),
        (["sizing.kelly_fracton=0.5"], 'Did you mean "kelly_fraction"'),
        (["sizing.kelly_fraction=7"], "less than or equal to 1"),
        (["wakeup.group_size=2"], "Only sizing and calibration"),
        (["sizing.min_edge=0.1"], "holds no forecasts"),
        (["sizing.min_edge=0.1", "--model", "small"], "Leave out --model"),
    ],
)
def test_a_comparison_that_makes_no_sense_is_refused(honey, model, arguments, message):
    ran = honey.attempt("compare", *arguments)
    assert ran.code == 1 and message in ran.err and not model.requests


@pytest.mark.slow
def test_mandates_that_differ_only_in_their_files_are_compared(honey, model):
    honey.write("yields.txt", "The keepers report a good year for honey.\n")
    text = "---\nkeywords: honey, bees\nfiles: yields.txt\n---\nCount the hives.\n"
    draft = honey.write("honey.md", text)
    model.behaviour = forecasting(60)
    ran = honey.run("compare", "honey", draft, "--tape", honey.path / "tape.csv", "--json")
    with_the_file = [body for body in model.bodies if "a good year" in str(body["messages"])]
    assert ran.json["forecasts"] == 40 and 2 * len(with_the_file) == len(model.bodies)
