import json
from datetime import timedelta

import pytest

from modelrank.ledger import health, meta
from modelrank.ledger.tables import Call
from modelrank.venues import outbox
from modelrank.venues.sync import sync
from modelrank.venues.tournaments import MAX_FAILURES
from tests.support.home import real_data
from tests.support.metaculus import TOKEN, MetaculusVenue, answering, questions_in, ranged
from tests.support.models import failure
from tests.support.news import evidence_in
from tests.support.server import Response
from tests.support.venues import hang_up

FORECAST = "/api/questions/forecast/"
COMMENT = "/api/comments/create/"


class Cup:
    def __init__(self, world, model, venue):
        self.world = world
        self.user = world.user
        self.model = model
        self.venue = venue
        self.configure()

    def configure(self, table=None, **tables):
        models = (self.model.entry(name, attempts=1) for name in "ab")
        self.world.configure(*models, venues={"metaculus": table or self.venue.table()}, **tables)

    def sync(self, **later):
        self.world.pass_time(**later)
        return sync(self.world.router, "metaculus")

    def states(self, kind="forecast"):
        with self.world.ledger.read() as session:
            found = sorted(outbox.items(session), key=lambda item: item.submission.subject)
        return [(x.status, x.reason) for x in found if x.submission.kind == kind]

    def post_every_type(self):
        venue = self.venue
        venue.post()
        for kind, more in (
            ("multiple_choice", {"options": ["Red", "red ", "Other"]}),
            ("numeric", ranged(27, 5000, 0, above=True)),
            ("discrete", ranged(-0.5, 7.5, above=True, steps=8)),
            ("date", ranged(1767225600, 1798761600, above=True)),
        ):
            venue.post(question=venue.question(kind, **more))
        members = [venue.question("numeric", label=x, **ranged(0, 100)) for x in ("May", "June")]
        members.append(venue.question(status="upcoming"))
        venue.post(group_of_questions={"questions": members, "fine_print": "Drones count."})
        both = {"question_yes": venue.question(), "question_no": venue.question()}
        both |= {"condition": {"title": "Rain?"}, "condition_child": {"title": "Honey?"}}
        venue.post(conditional=both)
        venue.post(notebook={"id": 1})


def _cup(world, model, monkeypatch):
    monkeypatch.setenv("METACULUS_TOKEN", TOKEN)
    model.behaviour = answering
    with MetaculusVenue(world.clock) as venue:
        yield Cup(world, model, venue)


@pytest.fixture
def cup(arena, model, monkeypatch):
    yield from _cup(arena, model, monkeypatch)


@pytest.fixture
def any_cup(any_arena, model, monkeypatch):
    yield from _cup(any_arena, model, monkeypatch)


def test_every_type_is_answered_once_with_a_private_comment(any_cup):
    cup = any_cup
    cup.post_every_type()
    assert "18 sent" in cup.user.run("venues", "sync").out
    assert not cup.sync(seconds=1).changed
    forecasts = {x["question"]: x for x in cup.venue.forecasts}
    assert len(forecasts) == len(cup.venue.forecasts) == len(cup.venue.comments) == 9
    assert forecasts[1001]["probability_yes"] == 0.7
    assert forecasts[1002]["probability_yes_per_category"] == pytest.approx(
        {"Red": 0.001, "red ": 0.3, "Other": 0.699}, abs=0.001
    )
    assert forecasts[1006]["continuous_cdf"][50] == pytest.approx(0.25, abs=0.001)
    assert all("Bees say so." in comment["text"] for comment in cup.venue.comments)
    prompts = "\n".join(body["messages"][1]["content"] for body in cup.model.bodies)
    assert all(x in prompts for x in ("swim? (June)", "Drones count.", "resolves No: Honey?"))
    assert '"price"' not in prompts
    assert [call.purpose for call in cup.world.rows(Call)] == ["venue"] * 9
    assert cup.user.run("status", "--json").json["budget"]["spent_usd"] == pytest.approx(0.0126)
    assert not cup.world.faults()


@pytest.mark.slow
def test_an_ensemble_answers_every_type(cup):
    pair = {"name": "pair", "models": ["a", "b"]}
    cup.configure(cup.venue.table(entrant="pair"), entrants=[pair])
    cup.post_every_type()
    assert not cup.sync().faults
    assert cup.states() == [("accepted", "")] * 9
    assert len(cup.model.bodies) == 18
    assert all("Bees say so." in comment["text"] for comment in cup.venue.comments)


def test_the_entrant_is_given_evidence(cup, news):
    cup.configure(evidence=news.settings("google_news"))
    news.publish("A quokka learns to swim", cup.world.clock.now() - timedelta(hours=1))
    cup.venue.post()
    cup.sync()
    assert "A quokka learns to swim" in str(evidence_in(cup.model.bodies[0]))


@pytest.mark.slow
def test_the_recorded_posts_are_read(cup):
    posts = json.loads(real_data("replies/metaculus/posts.json").read_text())
    for post in posts:
        post["question"] |= {"status": "open", "scheduled_close_time": "2030-01-01T00:00:00Z"}
        cup.venue.posts[post["id"]] = post
    cup.model.behaviour = lambda body: _from_the_range(body) or answering(body)
    assert not cup.sync().faults
    assert cup.states() == [("accepted", "")] * len(posts)


def _from_the_range(body):
    _, found, rest = body["messages"][1]["content"].partition('"askers_range": "')
    top = rest.partition('"')[0].partition(" to ")[2].partition(" ")[0]
    return found and json.dumps({f"p{level}": top for level in (5, 10, 25, 50, 75, 90, 95)})


@pytest.mark.slow
def test_paging_ends_at_a_short_page_and_the_accounts_own_forecasts_stand(cup):
    for _ in range(100):
        (question,) = questions_in(cup.venue.post())
        cup.venue.forecasts.append({"question": question["id"], "time": "2025"})
    cup.venue.post()
    cup.sync()
    assert [status for status, _ in cup.states()] == ["skipped"] * 100 + ["accepted"]
    assert len(cup.model.bodies) == 1


@pytest.mark.slow
def test_one_bad_question_sinks_no_other(cup):
    venue = cup.venue
    cup.configure(venue.table(tournaments=["typo", "cup"]))
    changing = venue.post(question=venue.question("multiple_choice", options=["a", "b"]))
    closing = venue.post()
    venue.post(question=venue.question("ranking"))
    venue.post(question={"id": "?", "status": "open"})
    venue.post()

    def meanwhile(body):
        changing["question"]["options"] = ["a", "b", "c"]
        closing["question"]["status"] = "closed"
        return answering(body)

    cup.model.behaviour = meanwhile
    assert set(cup.sync().faults) == {
        "tournament typo: HTTP 400: Tournament with id or slug does not exist",
        "post 4: changed field: id",
        "a question waits: changed field: type",
    }
    cup.sync(hours=1)
    assert cup.states() == [
        ("skipped", "its options or its range changed after it was answered"),
        ("missed", "it closed before it was answered"),  # the same question, to be asked again
        ("refused", "HTTP 405: Question 1002 is already closed to forecasting !"),
        ("missed", "changed field: type"),
        ("accepted", ""),
    ]
    assert len(venue.comments) == 1
    status = cup.user.run("status").out
    assert "2 sent, 1 refused, 2 missed, 0 unknown" in status
    assert "The latest: changed field: type" in status


@pytest.mark.slow
@pytest.mark.parametrize("arrives", [True, False])
@pytest.mark.parametrize("path", [FORECAST, COMMENT])
def test_what_is_lost_is_looked_up_before_it_is_sent_again(cup, path, arrives):
    members = [cup.venue.question(label=label) for label in "xy"]
    cup.venue.post(group_of_questions={"questions": members})
    cup.venue.fail_once(path, hang_up, after_acting=arrives)
    cup.sync()
    cup.sync(seconds=14)
    assert cup.user.run("status", "--json").json["venues"][0]["unknown"] == 1
    cup.sync(minutes=5)
    assert len(cup.venue.forecasts) == len(cup.venue.comments) == 2
    assert cup.states() + cup.states("comment") == [("accepted", "")] * 4


def test_a_paid_forecast_waits_until_the_account_may_forecast(cup):
    cup.venue.post()
    cup.venue.fail_once(FORECAST, Response({"code": "api_forecasting_not_enabled"}, 403))
    cup.sync()
    assert cup.states() == [("refused", "HTTP 403: api_forecasting_not_enabled")]
    assert not cup.venue.comments
    cup.sync(minutes=5)
    assert len(cup.venue.comments) == len(cup.model.bodies) == 1


@pytest.mark.slow
def test_questions_wait_for_money_or_a_model_and_are_missed_with_the_reason(cup):
    cup.configure(budget={"usd_per_day": 0})
    cup.venue.post()
    cup.venue.post(question=cup.venue.question(hours=3))
    assert cup.sync().faults
    cup.configure()
    cup.model.behaviour = lambda body: failure(500)
    assert cup.sync(hours=1).faults
    cup.model.behaviour = answering
    cup.sync(minutes=5)
    (missed, reason), sent = cup.states()
    assert (missed, sent) == ("missed", ("accepted", ""))
    assert "budget" in reason or "cap" in reason


@pytest.mark.slow
def test_a_question_is_answered_as_soon_as_its_model_is_back(cup):
    cup.venue.post(question=cup.venue.question(hours=100))
    cup.user.run("pause", "--model", "a")
    for _ in range(MAX_FAILURES + 2):
        assert "a is paused" in cup.sync(hours=1).faults[0]
    cup.user.run("resume", "--model", "a")
    cup.sync(minutes=1)
    assert cup.states() == [("accepted", "")]


@pytest.mark.slow
def test_only_failures_that_are_billed_make_it_give_a_question_up(cup):
    cup.venue.post(question=cup.venue.question(hours=100))
    cup.model.behaviour = lambda body: failure(500)
    for _ in range(MAX_FAILURES + 1):
        cup.sync(hours=1)
    assert not cup.states()
    cup.model.behaviour = lambda body: failure(504)
    cup.sync(hours=1)
    assert [status for status, _ in cup.states()] == ["missed"]


def test_a_post_that_was_taken_down_is_not_looked_up_for_ever(cup):
    post = cup.venue.post()
    cup.venue.fail_once(FORECAST, hang_up)
    cup.sync()
    del cup.venue.posts[post["id"]]
    assert "HTTP 404" in cup.sync(minutes=5).faults[0]
    assert not cup.sync(hours=1).faults
    assert cup.states() == [("unknown", "HTTP 404: Not found.")]
    assert cup.states("comment") == [("skipped", "its forecast was unknown")]
    cup.sync(hours=1)
    assert "no known result" not in cup.user.run("status").out


def test_a_question_that_came_and_went_unseen_is_missed(cup):
    cup.venue.post(question=cup.venue.question(hours=-1))
    cup.sync()
    cup.venue.post()
    cup.sync(hours=2)
    assert cup.states() == [("missed", "it closed before it was answered")]


@pytest.mark.slow
def test_by_default_answers_are_kept_and_go_once_submit_is_on(cup):
    table = cup.venue.table()
    del table["submit"]
    cup.configure(table)
    cup.venue.post()
    cup.venue.post(question=cup.venue.question(hours=3))
    cup.sync()
    cup.sync(hours=2)
    assert not cup.venue.writes
    cup.configure()
    cup.sync()
    assert cup.states() == [("kept", "submit is off"), ("accepted", "")]
    assert len(cup.venue.comments) == 1
    assert len(cup.model.bodies) == 2


@pytest.mark.parametrize("fact", [("paused", "true"), ("kind", "replay")])
def test_nothing_is_asked_or_sent_while_paused_or_from_a_replay(cup, fact):
    cup.venue.post()
    with cup.world.ledger.write() as session:
        meta.put(session, *fact)
    assert cup.sync().idle
    assert not cup.venue.requests


@pytest.mark.slow
def test_scores_are_the_operators_and_no_question_is_public(cup, site, tmp_path):
    question = cup.venue.post()["question"]
    cup.user.run("run", "--once")
    question |= {"status": "resolved", "resolution": "yes"}
    cup.venue.scores[question["id"]] = {"spot_peer_score": 12.25, "coverage": 1.0}
    assert [item.reply["resolution"] for item in cup.sync(hours=2).changed] == ["yes"]
    assert not cup.sync(hours=2).changed
    own = site(cup.user)
    assert all(x in own.get("/venues").text for x in ("quokka", "Spot peer", "+12"))
    assert "Metaculus" in own.get("/fleet").text
    assert own.get("/downloads/submissions.csv").status_code == 404
    assert "quokka" not in own.get("/downloads/transcripts.csv").text
    assert not any(row["calls"] for row in cup.user.board().values())

    cup.user.run("publish", tmp_path / "site")
    files = [path for path in (tmp_path / "site").rglob("*") if path.suffix in (".html", ".csv")]
    assert any(path.name == "transcripts.csv" for path in files)
    assert not [path for path in files if "quokka" in path.read_text()]
    cup.configure(site={"public": True})
    assert own.get("/venues").status_code == 404
    routes = [x for x in own.get("/openapi.json").json()["paths"] if "{" not in x]
    assert not [route for route in routes if "quokka" in own.get(route).text]
    assert not [
        x for x in cup.user.path.rglob("*") if x.is_file() and TOKEN.encode() in x.read_bytes()
    ]


def test_doctor_tries_each_token_and_sends_nothing(cup, trading, monkeypatch):
    cup.venue.post()
    trading.venue.is_bot = False
    both = {"metaculus": cup.venue.table(), "manifold": trading.venue.table()}
    members = [cup.model.entry(name, compete=False) for name in "bc"]
    cup.world.configure(*members, entrants=[{"name": "a", "models": ["b", "c"]}], venues=both)
    out = cup.user.run("doctor").out
    assert all(x in out for x in ("our-bot", "Bot has 1,000 mana", "marked as a bot"))
    cup.configure(cup.venue.table(tournaments=["cup", "typo"]))
    assert "tournament typo: HTTP 400" in cup.user.attempt("doctor").out
    monkeypatch.setenv("METACULUS_TOKEN", "another-token")
    ran = cup.user.attempt("doctor")
    assert ran.code == 1
    assert "HTTP 403: Invalid token." in ran.out
    assert not cup.venue.writes + trading.venue.writes


def test_an_unknown_entrant_is_reported_with_its_line(user):
    user.write("modelrank.toml", 'offline = true\n[venues.manifold]\nentrant = "nobody"\n')
    assert "modelrank.toml:3:" in user.attempt("venues", "sync").err


def test_a_forecast_outlasts_a_token_that_is_refused_with_403(cup, monkeypatch):
    cup.venue.post()
    cup.venue.fail_once(FORECAST, Response({"detail": "Invalid token."}, 403))
    cup.sync()
    monkeypatch.setenv("METACULUS_TOKEN", "revoked-0123456789")
    assert cup.sync(minutes=2).faults == ["HTTP 403: Invalid token."]
    monkeypatch.setenv("METACULUS_TOKEN", TOKEN)
    cup.sync(minutes=5)
    assert [status for status, _ in cup.states()] == ["accepted"]
    assert len(cup.model.bodies) == 1


def test_half_a_surrogate_pair_in_a_title_is_replaced(cup):
    cup.venue.post("Will \ud83d swim \U0001f600 past C:\\ud83d?")
    cup.sync()
    assert [status for status, _ in cup.states()] == ["accepted"]
    assert cup.venue.comments[0]["text"].startswith("Will \ufffd swim \U0001f600 past C:\\ud83d?")


def test_a_held_forecast_is_made_anew_once_its_range_has_changed(cup):
    post = cup.venue.post(question=cup.venue.question("numeric", **ranged(0, 100)))
    cup.configure(cup.venue.table(submit=False))
    cup.sync()
    post["question"] |= ranged(0, 1000)
    cup.configure()
    cup.sync(minutes=1)
    cup.sync(minutes=1)
    assert cup.states() == [
        ("skipped", "its options or its range changed after it was answered"),
        ("accepted", ""),
    ]
    assert len(cup.venue.forecasts) == len(cup.venue.comments) == 1
    assert ["1,000" in str(body) for body in cup.model.bodies] == [False, True]


def test_a_sync_by_hand_pays_for_no_answer_that_a_running_fleet_will_buy(cup):
    cup.venue.post()
    now = cup.world.clock.now()
    with cup.world.ledger.write() as session:
        health.report(session, "worker", "host-1", now, detail={"began": now.isoformat()})
    assert "left for it to answer" in cup.user.run("venues", "sync").err
    assert cup.model.bodies == []
    cup.sync()
    assert len(cup.model.bodies) == 1
