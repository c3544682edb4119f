"""The settings and the files that they name, as people really save them."""

import pytest

from modelrank.config.errors import InputError
from modelrank.config.files import read_toml
from modelrank.config.settings import Settings

RECIPE = """
[[models]]
name = "a"
model = "openai/a"

[[entrants]]
name = "careful"
models = ["a"]
instructions = "{}"
"""


def settings(user, text):
    return read_toml(user.write("modelrank.toml", text), Settings)


def test_spaces_that_nobody_sees_keep_a_recipes_record(user):
    ids = []
    for text in ("Think twice.\nBe brief.", "Think\xa0twice.  \r\nBe brief.\t\n", "Be brief."):
        user.write("task.txt", text)
        ids.append(settings(user, RECIPE.format("task.txt")).pool[-1].model)
    assert ids[0] == ids[1] != ids[2]


def test_a_file_without_end_is_refused(user):
    with pytest.raises(InputError, match="/dev/zero: is larger than the limit"):
        settings(user, RECIPE.format("/dev/zero"))


@pytest.mark.parametrize("number", ["9" * 5000, "0x" + "f" * 5000], ids=["decimal", "hex"])
def test_a_number_of_thousands_of_digits_is_refused_with_its_line(user, number):
    with pytest.raises(InputError, match=r"modelrank\.toml:2: the number is far too long"):
        settings(user, f"[die]\nseed = {number}\n")
