"""Asking several models at once, so that a slow or broken one holds nobody up."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread
from typing import Generic, TypeVar

from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.router.budget import OverBudget
from modelrank.router.provider import load_litellm
from modelrank.router.router import CALLS_PER_PROVIDER

T = TypeVar("T")
DEFAULT_SIZE = 7
_spare_gates: dict[tuple[str, int], Semaphore] = {}


@dataclass(frozen=True)
class Seat:
    """One model's part in one question. `key` is that of its attempt."""

    key: str
    model: ModelSettings


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """What the work returned, or the budget's `refusal`, or neither if it was `late`."""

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
    """Do `work` for each seat, and yield the outcomes as they come.

    Each model goes through its own seats in order, `per_model` at a time. After `seconds`, or once
    the generator is closed, no more are sent. Those already sent are still billed and stored.
    """
    if not seats:
        return
    load_litellm()  # before the clock starts
    deadline = None if seconds is None else time.monotonic() + seconds
    lanes: dict[str, deque[Seat]] = defaultdict(deque)
    done: SimpleQueue[Outcome[T] | Exception] = SimpleQueue()
    for seat in seats:
        lanes[seat.model.name].append(seat)
    for lane in lanes.values():
        for _ in range(min(len(lane), _width(settings, lane[0].model, per_model))):
            arguments = _serve, lane, work, done, deadline
            Thread(target=copy_context().run, args=arguments, daemon=True).start()
    waiting = {seat.key: seat for seat in seats}
    try:
        with suppress(Empty):
            while waiting:
                left = None if deadline is None else max(0.0, deadline - time.monotonic())
                outcome = done.get(timeout=left)
                if isinstance(outcome, Exception):
                    raise outcome
                del waiting[outcome.seat.key]
                yield outcome
    finally:
        for lane in lanes.values():
            lane.clear()
    yield from (Outcome(seat, late=True) for seat in waiting.values())


def spare_gate(settings: Settings, model: ModelSettings) -> AbstractContextManager[object]:
    """Returns a gate that keeps one of a provider's few slots free for other work.

    If the provider has no limit on calls at a time, the gate does nothing.
    """
    limit = _limit(settings, model)
    if limit is None:
        return nullcontext()
    return _spare_gates.setdefault((model.service, limit), Semaphore(max(1, limit - 1)))


def _limit(settings: Settings, model: ModelSettings) -> int | None:
    return (CALLS_PER_PROVIDER | settings.run.calls_per_provider).get(model.service)


def _width(settings: Settings, model: ModelSettings, wanted: int) -> int:
    """Returns how many calls to send at once, which is no more than the provider takes.

    A call that is queued in the router cannot be called off.
    """
    return min(wanted, _limit(settings, model) or wanted)


def _serve(
    lane: deque[Seat],
    work: Callable[[Seat], T],
    done: SimpleQueue[Outcome[T] | Exception],
    deadline: float | None,
) -> None:
    def in_time() -> bool:
        return deadline is None or time.monotonic() < deadline

    while in_time():
        try:
            seat = lane.popleft()
        except IndexError:
            return
        outcome: Outcome[T] | Exception
        try:
            outcome = Outcome(seat, work(seat))
        except OverBudget as refusal:
            outcome = Outcome(seat, refusal=refusal)
        except Exception as error:
            outcome = error
        if in_time():
            done.put(outcome)
