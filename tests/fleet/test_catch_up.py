import json
import re
import signal
import threading
from datetime import timedelta

import pytest
from sqlmodel import delete

from modelrank.agents import panels
from modelrank.ledger.tables import Bet, Call, Forecast, Model
from modelrank.ledger.tables.panels import CaughtUpAnswer, PanelBrief
from tests.support.browser import words
from tests.support.entrants import found_in, researching, scout, using
from tests.support.home import UserHome
from tests.support.models import completion, failure, forecasting, markets_in
from tests.support.news import GOOGLE

CALL_USD = 0.0014
OLD = {"released": "2025-06-01"}
ONE_AT_A_TIME = {"replay": {"concurrency": 1}}
RULES = {"panels": {"enabled": True}, "leaderboard": {"min_groups": 2}}


def hold_panels(world, *markets, days=1):
    """One brief a day, with these markets, for the pool as it is configured."""
    for names in markets:
        world.offer(*names.split(), days=days)
        world.wake()
        for row in world.rows(Model):
            panels.ask_member(world.fleet, row.id)
        world.pass_time(days=1)


class History:
    def __init__(self, world, model):
        self.world, self.model, self.user = world, model, world.user
        self.known = [model.entry(name, released=None) for name in "ab"]
        world.configure(*self.known, **RULES)

    def add(self, *entries, **tables):
        """Newcomers join the settings, with no fleet running."""
        self.user.configure(*self.known, *entries, **RULES | tables)
        self.model.requests.clear()

    def asked(self):
        return [market_of(body) for body in self.model.bodies]

    def caught_up(self):
        return [row for row in self.user.export("answers") if row["caught_up"] == "true"]


def market_of(body):
    return re.match(r"Will (\w+)", markets_in(body)["m1"]["question"])[1]


@pytest.fixture
def history(arena, model):
    """Two models have sat on three panels, from 1 January. All three markets ended YES."""
    made = History(arena, model)
    hold_panels(arena, "x", "y", "z")
    for market in "xyz":
        arena.propose(market, "YES")
    return made


@pytest.mark.slow
def test_a_newcomer_gets_each_brief_word_for_word_and_trades_nothing(any_arena, model):
    history = History(any_arena, model)
    hold_panels(any_arena, "x w", "y")
    sent = {json.dumps([x["messages"], x["response_format"]]) for x in model.bodies}
    any_arena.propose("x", "YES")
    before = [len(any_arena.rows(table)) for table in (Bet, Forecast)]
    history.add(model.entry("new", **OLD))
    model.behaviour = forecasting(90)

    plan = history.user.run("catch-up", "new", "--estimate", "--json").json
    assert (plan["briefs"], plan["scored_briefs"], plan["markets"]) == (2, 1, 3)
    assert plan["likely_usd"] > 0 and not model.requests
    done = history.user.run("catch-up", "new", "--yes", "--json").json
    assert (done["answered"], done["spent_usd"]) == (2, pytest.approx(2 * CALL_USD))
    assert {json.dumps([x["messages"], x["response_format"]]) for x in model.bodies} == sent

    rows = {row["market"]: row for row in history.caught_up()}
    assert {(row["model"], row["price"]) for row in rows.values()} == {("new", "0.5")}
    assert (rows["x"]["time"], rows["y"]["counts"]) == ("2026-01-01T00:00:00Z", "false")
    assert float(rows["x"]["skill"]) == pytest.approx(0.25 - 0.01)
    assert float(rows["x"]["cost_usd"]) == pytest.approx(CALL_USD / 2)
    assert [len(any_arena.rows(table)) for table in (Bet, Forecast)] == before
    assert [row.billed_calls for row in any_arena.rows(Model) if row.name == "new"] == [0]
    assert [call.purpose for call in any_arena.rows(Call)[-2:]] == ["catch-up"] * 2
    assert "nothing to catch up on" in history.user.run("catch-up", "new").err
    assert len(model.requests) == 2 and not any_arena.faults()
    assert history.user.run("explain", rows["x"]["wakeup"]).out.count("\nCall ") == 1


@pytest.mark.slow
def test_caught_up_rows_count_in_versus_and_whatif_but_name_no_leader(history, model):
    history.add(model.entry("new", **OLD))
    before = history.user.run("board", "--json").json["forecasters"]["models"]
    model.behaviour = forecasting(99)
    history.user.run("catch-up", "new")
    board = history.user.run("board", "--json").json
    assert [row for row in board["forecasters"]["models"] if row["markets"]] == before
    assert board["leader"] is None and board["forecasters"]["leader"] is None
    versus = history.user.run("versus", "new", "a", "--json").json
    assert (versus["markets"], versus["caught_up"]) == (3, 3)
    assert versus["skill"]["difference"] == pytest.approx(0.09 - 0.0001)
    assert len(versus["disagreements"]) == 3
    assert "3 of them caught up" in history.user.run("versus", "new", "a").out
    what_if = history.user.run("whatif", "new", "a", "--json").json
    assert what_if["caught_up"] == 3
    assert what_if["ensemble"]["skill"] == pytest.approx(0.25 - (1 - 0.845) ** 2)


@pytest.mark.slow
def test_a_model_that_remembers_every_outcome_up_to_its_cutoff_gains_nothing(arena, model):
    history = History(arena, model)
    hold_panels(arena, "known")
    arena.propose("known", "YES")
    hold_panels(arena, "asked_early", days=30)
    arena.pass_time(days=40)
    hold_panels(arena, "later")
    for market in ("asked_early", "later"):
        arena.propose(market, "YES")
    history.add(model.entry("new", cutoff="2026-01-02"))
    model.behaviour = forecasting(lambda market, _: 50 if "later" in market["question"] else 100)
    ran = history.user.run("catch-up", "new")
    assert "from 2026-02-01 on" in ran.err and "leaves out 2 earlier briefs" in ran.err
    assert [(row["market"], row["skill"]) for row in history.caught_up()] == [("later", "0.0")]


@pytest.mark.slow
def test_rows_from_before_a_corrected_clean_date_stop_counting(any_arena, model, site):
    history = History(any_arena, model)
    user = history.user
    hold_panels(any_arena, "x", "y", "z")
    for market in "xyz":
        any_arena.propose(market, "YES")
    history.add(model.entry("new", **OLD))
    user.run("catch-up", "new")
    client = site(user)

    def counted():
        boards = user.run("board", "--json").json, client.get("/api/leaderboard").json()
        return {
            *(sum(x["caught_up_rows"] for x in board["candidates"]) for board in boards),
            user.run("versus", "new", "a", "--json").json["caught_up"],
            user.run("whatif", "new", "a", "--json").json["caught_up"],
            sum(row["counts"] == "true" for row in history.caught_up()),
            sum(row["panel"] == "caught_up" for row in user.export("tape")),
        }

    history.add(model.entry("new", released="2026-01-03"))
    assert counted() == {1}
    left_out = {row["market"]: row["excluded"] for row in history.caught_up()}
    assert left_out == {"x": "before_clean_date", "y": "before_clean_date", "z": ""}
    history.add(model.entry("new", **OLD))
    assert counted() == {3}
    history.add(model.entry("new", released=None))
    assert "new" not in [row["model"] for row in user.run("board", "--json").json["candidates"]]


@pytest.mark.slow
def test_a_corrected_date_does_not_cost_a_replay_its_verdict(history, model, tmp_path):
    tape = history.user.write("whole.csv", history.user.run("export", "tape").out)
    other = UserHome(tmp_path / "other").configure(model.entry("new", **OLD), **RULES)
    other.run("replay", tape)
    other.run("catch-up", "new")
    other.configure(model.entry("new", released="2026-01-03"), **RULES)
    board = other.run("board", "--json").json
    assert board["withheld"] is None
    assert sum(row["caught_up_rows"] for row in board["candidates"]) == 1


@pytest.mark.slow
def test_scored_briefs_come_first_and_an_early_end_does_not_make_one(arena, model):
    history = History(arena, model)
    hold_panels(arena, "early", "open", days=30)
    arena.offer("lonely", days=1)
    arena.wake()
    arena.pass_time(days=1)
    hold_panels(arena, "full")
    for market in ("early", "lonely", "full"):
        arena.propose(market, "YES")
    history.add(model.entry("new", **OLD), **ONE_AT_A_TIME)
    history.user.run("catch-up", "new")
    assert history.asked()[:2] == ["full", "lonely"] and len(history.asked()) == 4


def test_the_cap_stops_it_and_it_resumes_paying_for_nothing_twice(history, model):
    new = model.entry("new", max_output_tokens=200, **OLD)
    history.add(new, budget={"usd_per_day": 0.0033}, **ONE_AT_A_TIME)
    ran = history.user.attempt("catch-up", "new", "--json")
    assert ran.code and "the same command resumes" in ran.err
    assert 0 < ran.json["answered"] == len(history.caught_up()) < 3
    history.world.pass_time(days=1)
    history.user.run("catch-up", "new")
    assert sorted(history.asked()) == list("xyz") and len(history.caught_up()) == 3


@pytest.mark.slow
def test_a_reply_that_outlived_a_crash_is_not_paid_for_again(history, model):
    history.add(model.entry("new", **OLD))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(AssertionError, match="Unexpected"):
        patch.setattr("modelrank.fleet.catch_up.run.append", None)
        history.user.attempt("catch-up", "new")
    assert model.requests and not history.caught_up()
    history.user.run("catch-up", "new")
    assert sorted(history.asked()) == list("xyz") and len(history.caught_up()) == 3


@pytest.mark.slow
def test_after_sigkill_it_asks_again_only_the_brief_that_was_in_flight(history, model):
    history.add(model.entry("new", **OLD), **ONE_AT_A_TIME)
    in_flight, killed = threading.Event(), threading.Event()

    def stall_at_the_second(body):
        if len(model.requests) == 2:
            in_flight.set()
            killed.wait(300)
        return forecasting(60)(body)

    model.behaviour = stall_at_the_second
    with history.user.start("catch-up", "new") as process:
        was_reached = in_flight.wait(300)
        process.kill()
    killed.set()
    assert was_reached and process.returncode == -signal.SIGKILL
    first, cut_off = history.asked()
    history.user.run("catch-up", "new")
    assert sorted(history.asked()[2:]) == sorted(set("xyz") - {first})
    assert history.asked().count(cut_off) == 2
    assert sorted(row["market"] for row in history.caught_up()) == list("xyz")
    assert {row["cost_usd"] for row in history.caught_up()} == {str(CALL_USD)}
    history.user.run("audit")


@pytest.mark.slow
def test_an_unreadable_answer_scores_zero_and_a_failure_is_asked_again(history, model):
    history.add(model.entry("new", attempts=1, **OLD))
    replies = {"x": "no idea", "y": failure(500), "z": '{"hold": true}'}
    model.behaviour = lambda body: replies[market_of(body)]
    done = history.user.run("catch-up", "new", "--json").json
    assert (done["answered"], done["unreadable"], done["failed"]) == (1, 1, 1)
    found = {x["market"]: (x["status"], x["skill"], x["cost_usd"]) for x in history.caught_up()}
    assert found == {"x": ("invalid", "0.0", "0.0028"), "z": ("hold", "0.0", "0.0014")}
    model.requests.clear()
    model.behaviour = forecasting(60)
    history.user.run("catch-up", "new")
    assert history.asked() == ["y"]


def test_it_stops_when_brief_after_brief_gives_nothing(history, model, monkeypatch):
    monkeypatch.setattr("modelrank.fleet.catch_up.run.MOST_IN_VAIN", 2)
    history.add(model.entry("new", attempts=1, **OLD))
    model.behaviour = lambda _: failure(500, "out of order")
    ran = history.user.attempt("catch-up", "new")
    assert ran.code and "2 briefs in a row gave nothing" in ran.err and "out of order" in ran.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "sign",
    [
        {"citations": ["https://news.example/x"]},
        {"usage": {"server_tool_use": {"web_search_requests": 1}}},
        {"annotations": [{"type": "url_citation", "url_citation": {"url": "https://n.example"}}]},
    ],
)
def test_a_reply_that_shows_a_search_is_dropped_and_not_asked_again(history, model, sign):
    def answer(body):
        reply = completion(forecasting(99)(body))
        if market_of(body) == "x":
            reply.body["citations"] = sign.get("citations")
            reply.body["usage"] |= sign.get("usage", {})
            reply.body["choices"][0]["message"]["annotations"] = sign.get("annotations", [])
        return reply

    history.add(model.entry("new", **OLD))
    model.behaviour = answer
    assert history.user.run("catch-up", "new", "--json").json["dropped"] == 1
    assert sorted(row["market"] for row in history.caught_up()) == ["y", "z"]
    assert history.user.run("catch-up", "new", "--json").json["briefs"] == 0


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"released": None}, r"no clean date.*`released`.*`cutoff`"),
        (OLD | {"model": "openrouter/maker/big:online"}, "searches the web by itself"),
        (OLD | {"model": "openai/gpt-4o-search-preview"}, "searches the web by itself"),
        (OLD | {"model": "perplexity/sonar"}, "searches the web by itself"),
        (OLD | {"params": {"tools": [{"type": "web_search"}]}}, '"tools" in its params'),
        (OLD | {"params": {"extra_body": {"enable_search": True}}}, '"enable_search" in its'),
    ],
)
def test_an_entrant_that_could_know_outcomes_is_refused(arena, model, more, reason):
    recipe = {"name": "pair", "models": ["new", "old"]}
    arena.configure(model.entry("new", **more), model.entry("old", **OLD), entrants=[recipe])
    for name in ("new", "pair"):
        ran = arena.user.attempt("catch-up", name)
        assert ran.code and re.search(reason, ran.err)


def test_a_service_needs_the_users_word(history, serve):
    def forecast(request):
        return {"forecasts": [{"id": x["id"], "probability": 0.6} for x in request.json["markets"]]}

    service = serve(forecast)
    history.add(entrants=[{"name": "mine", "url": service.url, **OLD}])
    assert "--vouch" in history.user.attempt("catch-up", "mine").err and not service.requests
    history.user.run("catch-up", "mine", "--vouch")
    assert min(x.json["now"] for x in service.requests) == "2026-01-01T00:00:00Z"
    assert len(history.caught_up()) == 3


@pytest.mark.slow
def test_a_new_prompt_or_effort_of_a_known_model_needs_no_date(history, model):
    history.user.write("careful.md", "Think twice.")
    recipe = {"name": "blind", "models": ["a"], "instructions": "careful.md", "show_price": False}
    eager = model.entry("eager", model="openai/a", released=None, params={"temperature": 0.1})
    history.add(eager, entrants=[recipe])
    assert history.user.run("catch-up", "blind", "--json").json["clean_date"] == "2026-01-01"
    for body in model.bodies:
        assert body["messages"][0]["content"].startswith("Think twice.")
        assert "price" not in markets_in(body)["m1"]
    assert history.user.run("catch-up", "eager", "--json").json["answered"] == 3


def test_an_older_panel_serves_only_where_its_prompt_does(history, model):
    with history.world.ledger.write() as session:
        session.exec(delete(PanelBrief))
    blind = {"name": "blind", "models": ["a"], "show_price": False}
    history.add(model.entry("new", **OLD), entrants=[blind])
    assert history.user.run("catch-up", "blind", "--json").json["briefs"] == 0
    assert history.user.run("catch-up", "new", "--json").json["answered"] == 3


def test_with_no_qualifying_brief_it_says_from_when_there_will_be_some(history, model):
    history.add(model.entry("new", cutoff="2025-12"))
    ran = history.user.run("catch-up", "new")
    assert "misses from 2026-01-30 on will qualify" in ran.err and not model.requests


@pytest.mark.slow
def test_a_researcher_gets_only_what_was_cached_by_then(arena, model, news):
    evidence = news.settings("google_news")
    arena.configure(model.entry("a"), evidence=evidence, **RULES)
    news.publish("Honey is expected to flow", arena.clock.now() - timedelta(hours=1))
    hold_panels(arena, "honey")
    news.publish("Honey did flow", arena.clock.now(), url="https://news.example/after")
    news.replies["/page"] = "<p>Honey did flow.</p>"
    hold_panels(arena, "milk")
    arena.user.configure(model.entry("a"), entrants=[scout()], evidence=evidence, **RULES)
    searches = len(news.asked(GOOGLE))
    model.requests.clear()
    steps = using("search", query="honey"), using("read_page", url=f"{news.url}/page")
    model.behaviour = researching(*steps)
    arena.user.run("catch-up", "scout")
    seen = " ".join(found_in([x for x in model.bodies if market_of(x) == "honey"][-1]))
    assert "expected to flow" in seen and "did flow" not in seen
    assert len(news.asked(GOOGLE)) == searches and not news.asked("/page")
    assert len(arena.rows(CaughtUpAnswer)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("command", ["status", "doctor", "board"])
def test_it_is_offered_with_its_cost_until_it_is_done(history, model, command):
    def told():
        return " ".join(history.user.attempt(command).out.split())

    history.add(model.entry("new", released=None))
    assert "Give new a `released` or `cutoff` date" in told()
    history.add(model.entry("new", **OLD))
    offer = r"new has missed 3 panel briefs\. `modelrank catch-up new` asks them now, for about \$0"
    assert re.search(offer, told())
    history.user.run("catch-up", "new")
    assert not re.search("modelrank catch-up|has missed", told())


@pytest.mark.slow
def test_the_site_offers_it_to_the_operator_alone_until_it_is_done(history, model, site):
    client = site(history.user)
    assert "modelrank catch-up" not in words(client, "/")
    history.add(model.entry("new", **OLD))
    offer = "new has missed 3 panel briefs. modelrank catch-up new asks them now, for about $0"
    assert offer in words(client, "/")
    assert "has missed" not in client.get("/", headers={"X-Forwarded-For": "192.0.2.1"}).text
    history.user.run("catch-up", "new")
    assert "modelrank catch-up" not in words(client, "/")
