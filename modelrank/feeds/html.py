"""Text out of a fragment of HTML."""

import html
import re

_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*)?/?>")


def plain_text(markup: str) -> str:
    """For reading, not for safety: pages escape all text when they show it."""
    return " ".join(html.unescape(_TAG.sub(" ", markup)).split())
