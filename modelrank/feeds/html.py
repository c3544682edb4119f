"""Extracts plain text from a fragment of HTML."""

import html
import re

_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*)?/?>")


def plain_text(markup: str) -> str:
    """Returns the text without tags or entities, on one line.

    This is for readability and is no defence against markup, which pages escape for themselves.
    """
    return " ".join(html.unescape(_TAG.sub(" ", markup)).split())
