"""Whether a new wording of a question may mean something else than the old one.

A text is read as *parts*: its sentences, and then whatever stands in brackets. The meaning is kept
if every old part is still there, in order, with at most its typos mended. New parts are
clarifications. Anything else may be a change, since one word can reverse a question:

    may_differ("Will the tunel open?", "Will the tunnel open? (Test runs do not count.)")  # False
    may_differ("Will the tunnel open?", "Will the tunnel not open?")  # True
"""

import re
import unicodedata

_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_SENTENCE_END = re.compile(r"[?!;\n|]|[.:](?!\S)|\s[-\u2013\u2014]\s")
_WORD = re.compile(r"(?<!\w)-?\d+(?:\.\d+)?|\d+(?:\.\d+)?|[^\W\d_]+|[<>=\u2264\u2265%$€£+]")
# A question can gain or lose these words and still ask the same thing. "teh" is a common typo.
_FILLER = frozenset(["a", "an", "the", "teh", "officially", "formally", "actually"])
_NEGATIONS = frozenset(["no", "not", "nor", "never", "none", "non", "cant", "wont"])
# An added sentence or bracket with one of these words says that the question was reversed.
_REVERSALS = frozenset(["inverted", "inverse", "flipped", "opposite", "negated"])
_VOWELS = frozenset("aeiouy")


def may_differ(old: str, new: str) -> bool:
    """Returns whether the new wording may mean something else than the old one."""
    awaited = _parts(old)[::-1]
    for part in _parts(new):
        if awaited and _is_same_part(awaited[-1], part):
            awaited.pop()
        elif _reverses(part):
            return True
    return bool(awaited)


def words(text: str) -> list[str]:
    """Returns the text's words, numbers and signs, without accents or commas inside numbers."""
    letters = unicodedata.normalize("NFKD", text.replace("\u2212", "-"))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _WORD.findall(re.sub(r"(?<=\d),(?=\d{3})|['\u2019]", "", plain))


def _parts(text: str) -> list[list[str]]:
    sentences = _SENTENCE_END.split(_BRACKETS.sub(" ", text))
    bracketed = ["".join(found) for found in _BRACKETS.findall(text)]
    parts = ([x for x in words(part) if not _is_filler(x)] for part in sentences + bracketed)
    return [part for part in parts if part]


def _is_filler(word: str) -> bool:
    """Returns whether the word adds no meaning. A capital A does, as in "Group A"."""
    return word != "A" and word.lower() in _FILLER


def _reverses(part: list[str]) -> bool:
    said = {word.lower() for word in part}
    return said <= _NEGATIONS or said == {"reversed"} or not said.isdisjoint(_REVERSALS)


def _is_same_part(old: list[str], new: list[str]) -> bool:
    if len(old) != len(new):
        # A space may have been added or removed, but not between the digits of two numbers.
        same_letters = "".join(old).lower() == "".join(new).lower()
        return same_letters and _numbers(old) == _numbers(new)
    return all(map(_is_same_word, old, new))


def _numbers(part: list[str]) -> list[str]:
    return [word for word in part if not word.isalpha()]


def _is_same_word(old: str, new: str) -> bool:
    """Returns whether two words are equal, or differ only by what is likely a typo.

    A typo is one letter dropped, added or mistyped, or two neighbouring letters swapped.
    """
    short, long = sorted((old.lower(), new.lower()), key=len)
    if short == long:
        return True
    at = next((n for n, letter in enumerate(short) if letter != long[n]), len(short))
    # The first letter tells "hired" from "fired", and "million" from "billion".
    if not at or len(long) < 4 or {short, long} & _NEGATIONS:
        return False
    if not re.fullmatch("[a-z]+", short + long):
        # In a number, or in another script, one character may change the meaning.
        return False
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    if short[at + 1 :] != long[at + 1 :]:
        return short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    # One letter tells "fall" from "fail", and "Ireland" from "Iceland".
    return len(long) > 4 and (new.islower() or {short[at], long[at]} <= _VOWELS)
