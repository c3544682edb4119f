"""Asks several models at once, so that a slow or broken one holds nobody up."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.router.budget import OverBudget
from modelrank.router.provider import load_litellm
from modelrank.router.router import calls_at_once
from modelrank.router.timing import in_thread

T = TypeVar("T")
DEFAULT_SIZE = 7


@dataclass(frozen=True)
class Seat:
    """One model that is to be asked one question. Its calls are stored under `key`."""

    key: str
    model: ModelSettings


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """How asking one model ended: with a `result`, with the budget's `refusal`, or `late`."""

    seat: Seat
    result: T | None = None
    refusal: OverBudget | None = None
    late: bool = False


def panel_of(settings: Settings, names: Sequence[str]) -> list[ModelSettings]:
    """Returns the named models, or else the first seven that compete."""
    named = [settings.model_named(name) for name in dict.fromkeys(names)]
    return named or [model for model in settings.models if model.compete][:DEFAULT_SIZE]


def ask_panel(
    settings: Settings,
    seats: Sequence[Seat],
    work: Callable[[Seat], T],
    *,
    per_model: int = 1,
    seconds: float | None = None,
) -> Generator[Outcome[T], None, None]:
    """Runs `work` for each seat (one model on one question), and yields outcomes as they come.

    Each model goes through its own seats in order, `per_model` at a time. After `seconds`, or once
    the generator is closed, no more are sent. Those already sent are still billed and stored.
    """
    if not seats:
        return
    load_litellm()  # its slow import must not count against the deadline
    deadline = inf if seconds is None else time.monotonic() + seconds
    done: SimpleQueue[Outcome[T] | Exception] = SimpleQueue()

    def outcome_of(seat: Seat) -> Outcome[T] | Exception:
        try:
            return Outcome(seat, work(seat))
        except OverBudget as refusal:
            return Outcome(seat, refusal=refusal)
        except Exception as error:
            return error

    def serve(lane: deque[Seat]) -> None:
        with suppress(IndexError):  # the lane is empty
            while time.monotonic() < deadline:
                outcome = outcome_of(lane.popleft())
                if time.monotonic() < deadline:
                    done.put(outcome)

    lanes: dict[str, deque[Seat]] = defaultdict(deque)
    for seat in seats:
        lanes[seat.model.name].append(seat)
    for lane in lanes.values():
        # No more are sent than the provider takes, since a queued call cannot be called off.
        limit = calls_at_once(settings, lane[0].model) or per_model
        for _ in range(min(len(lane), per_model, limit)):
            in_thread(serve, lane)
    waiting = {seat.key: seat for seat in seats}
    try:
        with suppress(Empty):
            while waiting:
                left = None if seconds is None else max(0.0, deadline - time.monotonic())
                outcome = done.get(timeout=left)
                if isinstance(outcome, Exception):
                    raise outcome
                del waiting[outcome.seat.key]
                yield outcome
    finally:
        for lane in lanes.values():
            lane.clear()
    yield from (Outcome(seat, late=True) for seat in waiting.values())
