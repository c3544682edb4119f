"""What is struck from text, and what is left alone."""

import json

import pytest

from modelrank.config.clock import SystemClock
from modelrank.config.secrets import note_keys_in, redact, redacted, secret
from modelrank.feeds.http import Client, SourceError
from modelrank.ledger import health
from modelrank.ledger.database import Ledger
from modelrank.ledger.tables import Call, Health
from tests.support.home import GENERALIST, sighting
from tests.support.models import failure, forecasting
from tests.support.server import Response

KEY = "sk-proj-" + "Zq81mWx7" * 12


def test_a_key_is_struck_even_where_somebody_has_cut_it_short(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)
    for length in (len(KEY), 81, 16):
        assert redact(f"bad key {KEY[:length]}... sorry") == "bad key [redacted]... sorry"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://a.example/x?key=AIzaSyA-0123456789abcdef&q=1", "?key=[redacted]&q=1"),
        ("<a href=https://a.example/?token=abc>see</a>", "?token=[redacted]>see</a>"),
        ("https://a.example/x?key=gdp&q=1", "?key=gdp&q=1"),
        ("https://a.example/x?sv=1&sig=0123456789abcdef%3D", "&sig=[redacted]"),
        ("https://a.example/x?X-Amz-Signature=0123456789abcdef", "Signature=[redacted]"),
        ("See [it](https://a.example/?token=a(b)c), then bet.", "?token=[redacted]), then bet."),
        ("half a pair: \ud83d, and a whole one: 😀", "?, and a whole one: 😀"),
    ],
)
def test_what_is_struck(text, expected):
    assert redact(text).endswith(expected) and redact(redact(text)) == redact(text)


@pytest.mark.parametrize("name", ["guce_referrer_sig", "gaa_sig"])
def test_a_link_to_a_news_site_in_a_question_is_left_alone(name):
    text = f"As [reported](https://news.example/a?n=1&{name}=AQAAAL0123456789abcdef-_05) today."
    assert redact(text) == text


def test_json_in_a_reply_stays_json():
    reply = {"a": 'See "https://a.example/?token=abc".', "b": "http://c:80", "d": "e@f.example"}
    struck = redact(json.dumps(reply, separators=(",", ":")))
    assert json.loads(struck) == redacted(reply) == reply | {"a": redact(reply["a"])}


def test_a_cited_key_reaches_neither_the_provider_nor_the_ledger(arena, model, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)
    arena.user.mandate("general", f"{GENERALIST}See https://a.example/report/{KEY}.")
    arena.configure(model.entry()).offer("a")
    arena.wake()
    for prompt in (model.bodies[0]["messages"], arena.rows(Call)[0].prompt):
        assert "a.example/report/[redacted]." in prompt[0]["content"]


def test_half_a_surrogate_pair_in_a_reason_stops_no_command(user, model):
    def answer(body):
        return forecasting(70)(body).replace("Because.", "Because \\ud83d.")

    model.behaviour = answer
    user.configure(model.entry(), entrants=[{"name": "twice", "models": ["small"], "samples": 2}])
    assert "Because ?." in user.run("ask", "Will it rain?", "--closes", "2099-01-01", "--yes").out
    user.run("replay", user.tape([sighting(outcome="YES")]))
    assert "Because ?." in user.run("explain").out


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY_2", "AWS_BEARER_TOKEN_BEDROCK"])
def test_a_key_is_known_by_its_variables_name(monkeypatch, variable):
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("TOKEN_KIND", "ordinary")
    assert redact(f"an ordinary {KEY}") == "an ordinary [redacted]"


def test_a_key_written_in_params_is_struck_from_a_providers_error(arena, model):
    headers = {"Helicone-Authorization": "Bearer written-in-a-header", "X-Title": "my-own-title"}
    model.behaviour = lambda _: failure(400, "written-in-a-header is no key of my-own-title")
    arena.configure(model.entry(params={"extra_headers": headers})).offer("a")
    assert "[redacted] is no key of my-own-title" in arena.wake().error


def test_a_reply_is_struck_before_it_is_cut_for_an_error(monkeypatch, serve):
    monkeypatch.setenv("SOME_API_KEY", KEY)
    url = serve(lambda _: Response("x" * 46 + KEY)).url
    with Client(url) as client, pytest.raises(SourceError, match=r"x\[redacted\]"):
        client.json()


def test_a_placeholder_that_is_a_plain_word_changes_no_question(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    assert redact("Will anything pass?") == "Will anything pass?"


def test_a_key_that_is_marked_during_a_transaction_is_not_stored(user, monkeypatch):
    named, written = "Named81mWx7Zq81mWx7", "Written1mWx7Zq81mWx7"
    monkeypatch.setenv("MARKED_LATE", named)
    marks = {
        named: lambda: secret("MARKED_LATE"),
        written: lambda: note_keys_in({"api_key": written}),
    }
    with Ledger(user.home.ledger_url) as ledger:
        for key, mark in marks.items():
            with ledger.write() as session:
                mark()
                health.report(session, "job", "any", SystemClock().now(), error=f"bad key {key}")
            with ledger.read() as session:
                assert session.get_one(Health, ("job", "any")).error == "bad key [redacted]"
