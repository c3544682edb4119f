from datetime import timedelta

import pytest

from modelrank.evidence.cache import Item
from modelrank.evidence.ranking import bears_on, rank
from modelrank.evidence.wording import query_for
from tests.support.world import START


def item(title, days=0, text=""):
    return Item(title, "wire", "https://wire.example", START - timedelta(days=days), text, START)


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("Will Bitcoin close above $100,000 on January 5, 2026?", "Bitcoin"),
        ("Will Bitcoin reach $150k by March 31st?", "Bitcoin"),
        ("Will the S&P 500 fall in 2026?", "S&P fall"),
        (
            "Will a new strict border law pass the German Bundestag?",
            "strict border German Bundestag",
        ),
        ('Will site:example.com -"x" OR when:1d happen?', "site example com"),
        ("Will it be?", ""),
    ],
)
def test_a_query_holds_the_subject_and_no_operators(question, query):
    assert query_for(question) == query


@pytest.mark.parametrize(
    ("headline", "bears"),
    [("Fed signals a rate cut", True), ("Fed cuts its staff", True), ("Fed hires a chef", False)],
)
def test_one_shared_word_is_not_news_about_a_question(headline, bears):
    assert bears_on(item(headline), "Will the Fed cut rates in March?") is bears


def test_rank_prefers_headlines_and_recent_stories():
    ordered = [item("Copper strike"), item("Copper strike!", 3), item("News", 3, "A copper strike")]
    assert rank(ordered[::-1], ["Will the copper strike end?"], START) == ordered
