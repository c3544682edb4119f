"""Judges whether a new wording of a question may mean something else than the old one.

A text is read as *parts*: its sentences, and then whatever stands in brackets or in an aside such
as "according to Reuters". The meaning is kept if every old part is still there, in order, with at
most its typos mended or a short phrase added that holds no name, number or denial, as when "open"
becomes "open to traffic". New parts are clarifications, unless they overrule the old ones. Anything
else may be a change, since one word can reverse a question:

    may_differ("Will the tunel open?", "Will the tunnel open? (Test runs do not count.)")  # False
    may_differ("Will the tunnel open?", "Will the tunnel not open?")  # True
"""

import re
import unicodedata

_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_ASIDE = re.compile(
    r"\b(?:according to|including|excluding|not counting|such as|even if|i\.e\.|e\.g\."
    r"|as (?:reported|measured|defined|announced|confirmed|published|judged))(?!\w)"
    r"(?:[^,.?!;\n|]|[,.](?=\w))*"
)
_SENTENCE_END = re.compile(r"[?!;\n|]|[.:](?!\S)|\s[-\u2013\u2014]\s")
_WORD = re.compile(r"(?<!\w)-?\d+(?:\.\d+)?|\d+(?:\.\d+)?|[^\W\d_]+|[<>=\u2264\u2265%$€£+]")
# A question can gain or lose these words and still ask the same thing. "teh" is a common typo.
_FILLER = frozenset(["a", "an", "the", "teh", "officially", "formally", "actually"])
_NEGATIONS = frozenset(["no", "not", "nor", "never", "none", "non", "cant", "wont"])
# These words deny what follows them, as a negation does.
_DENIALS = _NEGATIONS | {"doesnt", "isnt", "hasnt", "fail", "fails", "unless", "without"}
# These words say nothing of a question's subject. They only join a condition to its outcome.
_LINKS = frozenset(
    re.findall(
        r"\w+",
        "this it market question now will would do does did is has be to as if when then means "
        "resolve resolves resolved yes no edit update note clarification",
    )
)
# A sentence or aside that is added with one of these words says that the question was reversed.
_REVERSALS = frozenset(["inverted", "inverse", "flipped", "opposite", "negated"])
# An added sentence or aside that matches both of the next two patterns says that the question's
# terms were changed.
_CHANGE = re.compile(
    r"\b(revers|swap|switch|chang|extend|postpon|ignor|disregard|replac|supersed|overrid|instead"
    r"|other way|now (ask|mean|resolv))"
)
_TERMS = re.compile(r"\b(yes|question|title|criteria|deadline|meaning|(the|text) above|outcomes)")
# With one of these words, a sentence that names YES only settles a borderline case.
_BORDERLINE = frozenset(["also", "even", "count", "counts", "enough", "sufficient"])
_VOWELS = frozenset("aeiouy")


def may_differ(old: str, new: str, context: str = "") -> bool:
    """Returns whether the new wording may mean something else than the old one.

    When the texts are a market's rules, `context` is its question.
    """
    awaited = _parts(old)[::-1]
    known = {_stem(word) for word in words(f"{context} {old}")}
    for part in _parts(new):
        if awaited and _is_same_part(awaited[-1], part):
            awaited.pop()
        elif _reverses(part) or _changes_terms(part) or _redefines_outcome(part, known):
            return True
    return bool(awaited)


def words(text: str) -> list[str]:
    """Returns the text's words, numbers and signs, without accents or commas inside numbers."""
    letters = unicodedata.normalize("NFKD", text.replace("\u2212", "-"))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _WORD.findall(re.sub(r"(?<=\d),(?=\d{3})|['\u2019]", "", plain))


def _parts(text: str) -> list[list[str]]:
    bracketed = ["".join(found) for found in _BRACKETS.findall(text)]
    rest = _BRACKETS.sub(" ", text)
    sentences = _SENTENCE_END.split(_ASIDE.sub(" ", rest))
    texts = sentences + bracketed + _ASIDE.findall(rest)
    parts = ([word for word in words(text) if not _is_filler(word)] for text in texts)
    return [part for part in parts if part]


def _is_filler(word: str) -> bool:
    """Returns whether the word adds no meaning. A capital A does, as in "Group A"."""
    return word != "A" and word.lower() in _FILLER


def _stem(word: str) -> str:
    """Returns the start of a word, by which "opens" and "opened" are known as "open"."""
    return word.lower()[:4]


def _reverses(part: list[str]) -> bool:
    """Returns whether an added part is a bare denial, such as "(fail to)", or says "inverted"."""
    said = {word.lower() for word in part}
    only_denies = bool(said & _DENIALS) and said <= _DENIALS | _LINKS
    return only_denies or said == {"reversed"} or not said.isdisjoint(_REVERSALS)


def _changes_terms(part: list[str]) -> bool:
    """Returns whether an added part announces a change, as "YES and NO are swapped" does."""
    text = " ".join(part).lower().replace("yes and no", "yes")
    return bool(_CHANGE.search(text) and _TERMS.search(text)) and _DENIALS.isdisjoint(text.split())


def _redefines_outcome(part: list[str], known: set[str]) -> bool:
    """Returns whether an added part gives YES or NO for something else than the old text did.

    `known` holds the stems of the old text's words. A part may repeat the old condition for YES,
    add a borderline case of YES, or add a case of NO. It may not give NO for the old condition
    itself, nor YES for its denial or for a new one.
    """
    text = " ".join(part)
    outcomes = re.findall(r"\b(YES|NO)\b|(?i:\bresolv\w+ (?:to |as )?(yes|no)\b)", text)
    named = {"".join(found).lower() for found in outcomes}
    condition = {word.lower() for word in part} - _LINKS
    denies = bool(condition & _DENIALS)
    is_old = all(_stem(word) in known for word in condition - _DENIALS)
    if "yes" in named:
        return not (condition & _BORDERLINE or (is_old and not denies and "no" not in named))
    return "no" in named and bool(condition) and is_old and not denies


def _is_same_part(old: list[str], new: list[str]) -> bool:
    if len(old) != len(new):
        # A space may have been added or removed, but not between the digits of two numbers.
        same_letters = "".join(old).lower() == "".join(new).lower()
        return (same_letters and _numbers(old) == _numbers(new)) or _gained_a_phrase(old, new)
    return all(map(_is_same_word, old, new))


def _gained_a_phrase(old: list[str], new: list[str]) -> bool:
    """Returns whether a sentence only gained a short phrase, such as "to traffic".

    The phrase may hold no name, number or denial. It may not stand before a number or before "to",
    where it could govern what follows, as in "in excess of 5" or "to refuse to sign".
    """
    size = len(new) - len(old)
    if size not in (2, 3):
        return False
    for at in range(1, len(old) + 1):
        (first, *others), after = new[at : at + size], new[at + size :]
        is_plain = all(x.islower() and x not in _DENIALS | {"of", "to"} for x in others)
        governs = bool(after) and (after[0] == "to" or not after[0].isalpha())
        fits = first in ("to", "for", "in") and is_plain and not governs
        if fits and all(map(_is_same_word, old, new[:at] + after)):
            return True
    return False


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
    # One changed letter often makes another short word or another name, as in "fall" and "fail", or
    # "Ireland" and "Iceland". So the word must be long, and in a name only a vowel may change.
    return len(long) > 4 and (new.islower() or {short[at], long[at]} <= _VOWELS)
