"""Starts a new strategy file (a mandate), and checks one for what is valid but likely a slip."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from modelrank.config.errors import InputError, ModelRankError, Problem
from modelrank.config.settings import Home, Settings
from modelrank.entrants.brief import MarketBrief, pool_room
from modelrank.strategies import loader
from modelrank.strategies.mandate import Mandate, default_id, parse_mandate, read_mandate

PLACEHOLDER = "Replace this paragraph"
SCAFFOLD = """\
---
title: {title}
# Words and phrases of the questions that it should get.
keywords: {keywords}
schedule: every 6h
# A running fleet takes up this file at once. Set true when it is ready to spend.
enabled: false
# search: words to look for in the news
# series: UNRATE
# feeds: https://example.com/news.rss
---
You forecast questions about {subject}.

{placeholder} with what a good forecaster here knows: what moves these
questions, the base rates, the sources worth reading and the usual mistakes.
"""


def new_mandate(home: Home, name: str, keywords: str | None) -> tuple[Path, bool]:
    """Writes a new strategy file. Returns its path, and whether it is a copy of a bundled one."""
    subject = " ".join(name.removesuffix(".md").replace("-", " ").replace("_", " ").split())
    identity = default_id(Path(f"{name.removesuffix('.md').replace('/', ' ')}.md"))
    if not subject or not identity:
        raise ModelRankError("A name needs some of the letters a to z, or digits.")
    path, own = home.strategies / f"{identity}.md", loader.read_folder(home.strategies).mandates
    if path.exists() or identity in own:
        taken = own[identity].path if identity in own else path
        raise ModelRankError(f"{taken} exists. Edit it, or choose another name.")
    original = loader.read_bundled().mandates.get(identity)
    if original and keywords:
        raise ModelRankError(
            f'"{identity}" is bundled. Leave out --keywords to copy it, or choose another name.'
        )
    text = original.text if original else _scaffold(subject, keywords or subject)
    parse_mandate(text, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path, original is not None


def _scaffold(subject: str, keywords: str) -> str:
    return SCAFFOLD.format(
        title=json.dumps(subject[0].upper() + subject[1:], ensure_ascii=False),
        keywords=json.dumps(keywords, ensure_ascii=False),
        subject=subject,
        placeholder=PLACEHOLDER,
    )


def doubts(mandate: Mandate, settings: Settings) -> Iterator[str]:
    front = mandate.front
    if PLACEHOLDER in mandate.body:
        yield "still holds the scaffold's text, which a model would read as its instructions."
    if front.files and (front.algorithm or not settings.evidence.max_tokens):
        yield "names files, which are shown only to a model, with evidence.max_tokens above 0."
    if front.algorithm:
        return
    if front.generalist and front.keywords:
        yield "is a generalist, so its keywords are not used."
    if not front.generalist and not front.keywords:
        yield "has no keywords, so only its title and text can bring it markets."
    bare = MarketBrief(front.title, mandate.body, datetime.now(UTC), "", [], settings.wakeup)
    if not bare.fits(pool_room(settings)):
        yield "is too long for a model in the pool. Shorten it, or raise context_tokens."


def read_named(
    home: Home, settings: Settings, names: Sequence[Path]
) -> tuple[list[Mandate], list[Problem]]:
    """Returns the named strategies, and the problems of those whose files cannot be read.

    A name is a file or an id. With no name, all of the user's own strategies are returned.
    """
    loaded = loader.load_mandates(home.strategies, settings.strategies)
    if not names:
        own = [m for m in loaded.mandates.values() if m.path.is_relative_to(home.strategies)]
        return own, loaded.problems
    mandates, problems = [], []
    for name in names:
        try:
            mandates.append(loaded.named(str(name)) or read_mandate(name.expanduser(), home.path))
        except InputError as error:
            problems += error.problems
    return mandates, problems
