import pytest

from modelrank.config.trading import Wakeups
from modelrank.forms.binary import BinaryForm
from modelrank.router.request import InvalidReply

ONE = BinaryForm({"a": "A?"}, Wakeups())
TWO = BinaryForm({"a": "A?", "b": "B?"}, Wakeups())


def reply(value):
    return f'{{"m1": {{"reason": "r", "probability_percent": {value}}}}}'


@pytest.mark.parametrize(
    ("value", "probability"),
    [("65", 0.65), ('"65%"', 0.65), ('"0.9%"', 0.009), ('"65"', 0.65), ("1", 0.01), ("0", 0)],
)
def test_a_probability_is_read_on_the_schemas_scale(value, probability):
    assert ONE.read(reply(value)).probabilities == {"a": probability}


@pytest.mark.parametrize(
    "value",
    ["NaN", "true", "-0.88", '"30-40%"', "101", "0.65", "1.0", "null", "[5]", '"likely"', "1e999"],
)
def test_what_is_out_of_range_or_ambiguous_is_never_guessed(value):
    with pytest.raises(InvalidReply):
        ONE.read(reply(value))


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{reply(65)}\n```",
        f"Base rate 12%, so perhaps {{30}}. A draft: {reply(20)}. Final:\n{reply(65)} Thanks!",
        f'<think>{{"odds": 3}} and {{"broken</think>{reply(65)}',
        f'{{"answer": {reply(65)}}}',
    ],
)
def test_the_answer_is_found_among_other_text(text):
    assert ONE.read(text).probabilities == {"a": 0.65}


@pytest.mark.parametrize("text", ["", "{}", '{"a":' * 50_000, reply(65), "x" * 600_000])
def test_a_reply_without_every_market_is_invalid(text):
    with pytest.raises(InvalidReply):
        TWO.read(text)


def test_the_schema_requires_each_market_and_allows_no_other():
    schema = TWO.schema()
    assert schema["required"] == ["m1", "m2", "hold", "notes"]
    assert schema["additionalProperties"] is False
