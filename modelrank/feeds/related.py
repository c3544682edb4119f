"""Finds the markets that ask about one event, where the source does not say."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

MIN_OVERLAP = 0.55
_FILLER = frozenset(re.findall(r"\w+", "will the a an of in on at to by be before for and or is"))


def group_by_wording(questions: Mapping[str, str]) -> dict[str, str]:
    """Groups questions with similar words, and returns each question's group, by id.

    A group is named after its *founder*, the id of its first question. A question joins the founder
    that it most resembles, or founds a group if none is close enough. It is compared with founders
    only, so groups do not drift, and no later question changes an earlier one's group.
    """
    founders: dict[str, int] = {}
    founders_using: dict[str, list[str]] = defaultdict(list)
    groups = {}
    for market, question in questions.items():
        words = sorted(set(re.findall(r"[^\W\d]+|20\d\d", question.lower())) - _FILLER)
        shared = Counter(founder for word in words for founder in founders_using[word])
        overlap = {f: 2 * n / (len(words) + founders[f]) for f, n in shared.items() if n > 2}
        closest = max(overlap, key=overlap.__getitem__, default=None)
        if closest is not None and overlap[closest] >= MIN_OVERLAP:
            groups[market] = closest
            continue
        groups[market], founders[market] = market, len(words)
        for word in words:
            founders_using[word].append(market)
    return groups
