"""What is struck from text, and what is left alone."""

import json

import pytest

from modelrank.config.secrets import redact, redacted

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
        ("half a pair: \ud83d, and a whole one: 😀", "?, and a whole one: 😀"),
    ],
)
def test_what_is_struck(text, expected):
    assert redact(text).endswith(expected) and redact(redact(text)) == redact(text)


def test_json_in_a_reply_stays_json():
    reply = {"a": 'See "https://a.example/?token=abc".', "b": "http://c:80", "d": "e@f.example"}
    struck = redact(json.dumps(reply, separators=(",", ":")))
    assert json.loads(struck) == redacted(reply) == reply | {"a": redact(reply["a"])}
