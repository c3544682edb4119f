"""What a call without a reply means: whether to try again, to pay, or to leave the model alone.

Calls to a model are stopped for a while only after a fault of the API key, the account or the
model's id, or when the provider asks for a long wait. Providers use the same HTTP statuses for
those and for a fault of one request, so the error's text decides.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import InitVar, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.logs import log
from modelrank.config.secrets import redact
from modelrank.feeds import waiting
from modelrank.router.transport import MAX_REPLY_BYTES, HttpResult

LONGEST_WAIT_SECONDS = 20.0
SIT_OUT_SECONDS = 3600.0
REFUSAL = "refused on grounds of content"


class Fault(StrEnum):
    """Why a call failed, where the program acts on that. The values are stored with the call."""

    CONTENT = "content"  # the provider would not answer this prompt
    REQUEST = "request"  # the provider rejected the request, perhaps naming a setting too
    # Each of the next four names a setting of the request that the provider does not accept.
    FORMAT = "format"
    LENGTH = "length"
    REASONING = "reasoning"
    TOOLS = "tools"
    NO_KEY = "no key"
    UNEXPECTED = "unexpected"  # an error in the program, or one that it did not foresee


_FORMAT = re.compile(
    r"(response|output)_?(format|mime)|schema|json.(object|mode)|structured.output|mime|grammar",
    re.I,
)
_SETTINGS = {
    Fault.LENGTH: re.compile(
        r"max_?(completion|output|new)?_?tokens|maximum context length|tokens per minute", re.I
    ),
    Fault.FORMAT: _FORMAT,
    Fault.REASONING: re.compile("reasoning|effort|thinking", re.I),
    Fault.TOOLS: re.compile("tool|function.call|search", re.I),
}
_CONTENT = re.compile(
    r"content.(filter|policy|management|exists risk|violates)|moderation|flagged|high risk"
    r"|data_?inspection_?failed|inappropriate content|safety_check",
    re.I,
)
_ACCOUNT = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit balance|credits are depleted|arrearage"
    r"|exceeded_current_quota|budget.?exceeded|exceeded.?budget|spend(ing)?.(limit|cap)"
    r"|usage limits|billing.(hard.limit|not.active)|location is not supported",
    re.I,
)
_KEY_OR_ID = re.compile(
    r"api.key.(invalid|not valid|expired)|(incorrect|invalid).api.key|provider not provided"
    r"|model.not.(found|exist)|invalid.model|not a valid model|decommissioned",
    re.I,
)
# These errors look like an empty account, but soon pass: OpenRouter's 402 while other calls hold
# the credit, and Qwen's "insufficient_quota" for its limit per minute.
_PASSING = re.compile(r"in.flight|token-limit|Allocated quota")
# Gemini names a delay of seconds even when the quota is the day's.
_DAILY_QUOTA = re.compile(r"PerDay")
# Groq's 400 for an answer that the model did write, and that failed Groq's own check.
_GENERATED = re.compile(r"json_validate_failed|tool_use_failed|output_parse_failed")
_WAIT = re.compile(r"(?:retryDelay|(?:try again|retry) (?:in|after)) ((?:[\d.]+ ?[hms]s?)+)", re.I)
_SECONDS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
# These keys of an error's JSON quote the prompt or the answer, so their text says nothing of the
# fault.
_QUOTES = ("input", "flagged_input", "failed_generation")


@dataclass(eq=False, repr=False)
class CallFailed(Exception):
    """A call got no usable reply.

    `retry` says that trying again at once may help. `retry_after` is the seconds that the provider
    asked us to wait, or for which to leave it alone. `may_be_billed` says that the provider may
    have served the call all the same.
    """

    message: InitVar[str]
    retry: bool = False
    retry_after: float = 0
    may_be_billed: bool = False
    faults: Sequence[Fault] = ()

    def __post_init__(self, message: str) -> None:
        super().__init__(redact(message)[:500])


@contextmanager
def failing_on_any_error() -> Iterator[None]:
    """Turn an unexpected error into CallFailed, so that it fails one attempt and no more.

    A refusal to spend and a fault of the ledger pass through: the work is taken up again later.
    """
    try:
        yield
    except (CallFailed, ModelRankError, SQLAlchemyError):
        raise
    except Exception as error:
        log.debug("traceback", exc_info=True)
        message = f"unexpected {type(error).__name__}: {error}"
        raise CallFailed(message, may_be_billed=True, faults=[Fault.UNEXPECTED]) from error


def failure_of(error: Exception, http: HttpResult) -> CallFailed:
    """Returns the CallFailed that an error from LiteLLM amounts to, given the HTTP reply."""
    text = redact(str(error))[:5000].replace("litellm.", "")
    message = " ".join(text.split()) or type(error).__name__
    if http.oversized:
        return CallFailed(f"the reply is over {MAX_REPLY_BYTES / MB:g} MB", may_be_billed=True)
    status = _status(error, http)
    if status is None:
        return CallFailed(message, retry=True, may_be_billed=http.sent)
    words = message if http.body is None else _words(http.body)
    refused = [fault for fault, named in _SETTINGS.items() if named.search(words)]
    if _GENERATED.search(words):
        return CallFailed(message, may_be_billed=True, faults=refused)
    if status in (400, 403, 422, 451) and _CONTENT.search(words):
        return CallFailed(f"{REFUSAL}: {message}", faults=[Fault.CONTENT])
    wait = _wait(http, words)
    if _is_lasting(status, words, wait, http):
        return CallFailed(message, retry_after=max(SIT_OUT_SECONDS, wait or 0.0))
    if status in (402, 408, 409, 429, 498, 499) or status >= 500:
        wait = wait or 0.0
        return CallFailed(message, wait <= LONGEST_WAIT_SECONDS, wait, may_be_served(status))
    is_refused = status in (400, 404, 413, 422)
    return CallFailed(message, faults=[Fault.REQUEST, *refused] if is_refused else ())


def _status(error: Exception, http: HttpResult) -> int | None:
    """Returns the HTTP status of the fault, or None if the reply was lost or names no fault."""
    if not http.sent:
        # LiteLLM itself turns down a request that has no key, or an argument that it cannot send.
        status = getattr(error, "status_code", None)
        return status if status in (400, 401, 403, 404, 422) else None
    if http.status is None or http.status >= 300:
        return http.status
    # A gateway that has already sent its 200 puts the real status in the body.
    fault = http.body.get("error") if isinstance(http.body, dict) else None
    code = fault.get("code") if isinstance(fault, dict) else None
    return code if isinstance(code, int) and 400 <= code < 500 else None


def _is_lasting(status: int, words: str, wait: float | None, http: HttpResult) -> bool:
    """Returns whether the fault is of the key, the account or the model's id, and so will last."""
    if status in (402, 429):
        if _DAILY_QUOTA.search(words):
            return True
        passing = wait is not None or _PASSING.search(words)
        return not passing and (status == 402 or bool(_ACCOUNT.search(words)))
    if status == 403:
        # A page in place of JSON comes from a firewall that disliked this request.
        return http.body is not None or not http.sent
    if status == 404:
        return not _FORMAT.search(words)
    if status in (400, 422):
        return bool(_ACCOUNT.search(words) or _KEY_OR_ID.search(words))
    return status in (401, 410)


def may_be_served(status: int | None, sent: bool = True) -> bool:
    """Returns whether a failed request may have been served, as when a gateway gave up on it."""
    if status is None:
        return sent
    return status in (408, 499) or (status >= 500 and status not in (500, 501, 503, 529))


def _wait(http: HttpResult, words: str) -> float | None:
    """Returns the seconds that the provider asks us to wait, in a header or in words, or None."""
    if (seconds := waiting.retry_after(http.headers)) is not None:
        return seconds
    if not (found := _WAIT.search(words)):
        return None
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[hms])", found[1].lower())
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _words(value: Any, depth: int = 8) -> str:
    """Returns the names and texts in an error's JSON as one string, whatever its shape."""
    if not depth or not isinstance(value, dict | list):
        return value[:2000] if isinstance(value, str) else ""
    if isinstance(value, list):
        return " ".join(_words(each, depth - 1) for each in value[:20])
    said = [(name, each) for name, each in value.items() if each and name not in _QUOTES]
    return " ".join(f"{name} {_words(each, depth - 1)}" for name, each in said)
