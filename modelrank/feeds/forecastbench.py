"""Reads ForecastBench's question and resolution sets as a `Tape` of markets to replay."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from modelrank.config.clock import midnight
from modelrank.config.errors import InputError, Problem
from modelrank.config.files import MB, read_text, refuse
from modelrank.feeds import parsing
from modelrank.feeds.html import plain_text
from modelrank.feeds.records import Ending, Listing, MarketVerdict, Tape

MARKET_SOURCES = ("manifold", "metaculus", "polymarket", "infer")
MAX_BYTES = 100 * MB
MISSING = ("N/A", "", None)
# ForecastBench does not say which questions are about one event. Two are taken to be if they share
# this much of their words.
MIN_OVERLAP = 0.55
_FILLER = frozenset(re.findall(r"\w+", "will the a an of in on at to by be before for and or is"))
Entry = dict[str, Any]


def read_forecastbench(folder: Path) -> Tape:
    root = folder / "datasets" if (folder / "datasets").is_dir() else folder
    # The pattern's leading digit leaves out latest-llm.json, which only points to a dated file.
    rounds = sorted((root / "question_sets").glob("[0-9]*-llm.json"))
    if not rounds:
        advice = "Give a ForecastBench folder or a tape, or fetch the former with --download."
        raise refuse(folder, None, f"has no question_sets/<date>-llm.json. {advice}")
    problems: list[Problem] = []
    listings, skipped = _listings(rounds, problems)
    endings = _endings(sorted((root / "resolution_sets").glob("*.json")), problems)
    if problems:
        raise InputError(problems)
    if not listings:
        raise refuse(folder, None, "has no market questions with a price.")
    first_wordings: dict[str, str] = {}
    for listing in listings:
        first_wordings.setdefault(listing.id, listing.question)
    groups = group_by_wording(first_wordings)
    return Tape(
        [replace(listing, group=groups[listing.id]) for listing in listings],
        {market: ending for market, ending in endings.items() if market in groups},
        remarks=[f"Skipped {skipped:,} questions that have no market price."],
    )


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


def _listings(paths: list[Path], problems: list[Problem]) -> tuple[list[Listing], int]:
    listings = {}
    skipped = 0
    for path, entry in _entries(paths, "questions", problems):
        if not _is_market(entry) or entry.get("freeze_datetime_value") in MISSING:
            skipped += 1
            continue
        try:
            listing = _listing(entry)
            listings[listing.time, listing.id] = listing
        except (KeyError, ValueError) as error:
            problems.append(_problem(path, entry, error))
    return [listings[key] for key in sorted(listings)], skipped


def _listing(entry: Entry) -> Listing:
    texts = (entry.get("market_info_resolution_criteria"), entry.get("background"))
    description = " ".join(str(text) for text in texts if text not in MISSING)
    close = entry.get("market_info_close_datetime")
    return Listing(
        id=_market_id(entry),
        question=plain_text(str(entry["question"])),
        time=parsing.time(str(entry["freeze_datetime"])),
        price=parsing.probability(str(entry["freeze_datetime_value"])),
        closes_at=None if close in MISSING else parsing.time(str(close)),
        description=plain_text(description or str(entry.get("resolution_criteria", ""))),
        source=entry["source"],
        url=None if entry.get("url") in MISSING else str(entry["url"]),
    )


def _endings(paths: list[Path], problems: list[Problem]) -> dict[str, Ending]:
    endings = {}
    for path, entry in _entries(paths, "resolutions", problems):
        # An unresolved row holds a later price, not an outcome.
        if not _is_market(entry) or entry.get("resolved") is not True:
            continue
        try:
            day = midnight(parsing.time(str(entry["resolution_date"])))
            verdict = MarketVerdict.paying(parsing.probability(str(entry["resolved_to"])))
            # Only the day is known, so trading ends at its start and the outcome is known at its
            # end.
            endings[_market_id(entry)] = Ending(verdict, day, day + timedelta(days=1))
        except (KeyError, ValueError) as error:
            problems.append(_problem(path, entry, error))
    return endings


def _entries(paths: list[Path], key: str, problems: list[Problem]) -> Iterator[tuple[Path, Entry]]:
    for path in paths:
        try:
            entries = json.loads(read_text(path, MAX_BYTES))[key]
            for entry in map(dict, entries):
                yield path, {name: value for name, value in entry.items() if value is not None}
        except InputError as error:
            problems.extend(error.problems)
        except json.JSONDecodeError as error:
            problems.append(Problem(path, error.lineno, f"{error.msg}. Download it again."))
        except (KeyError, TypeError, ValueError, RecursionError):
            problems.append(Problem(path, None, f'has no list of "{key}". Download it again.'))


def _is_market(entry: Entry) -> bool:
    # Early question sets also have entries that combine two questions. Their `id` is a list.
    return entry.get("source") in MARKET_SOURCES and not isinstance(entry.get("id"), list)


def _market_id(entry: Entry) -> str:
    return f"{entry['source']}:{entry['id']}"


def _problem(path: Path, entry: Entry, error: Exception) -> Problem:
    before, found, _ = read_text(path, MAX_BYTES).partition(json.dumps(entry.get("id")))
    fault = f"{error} is missing." if isinstance(error, KeyError) else str(error)
    line = before.count("\n") + 1 if found else None
    return Problem(path, line, f"question {entry.get('id')}: {fault}")
