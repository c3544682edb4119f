"""Whether a worker is there to do the work."""

from collections.abc import Iterator
from datetime import timedelta

from modelrank.ledger.health import HEARTBEAT_GRACE
from modelrank.operations.assessment.concern import WARNINGS, Concern, FleetFacts, stalled, when

# The most frequent jobs are due every minute.
JOB_GAP = timedelta(seconds=100)
RESTART = f"Stop it, and start it again with `modelrank run`. {WARNINGS}"


def workers(facts: FleetFacts) -> Iterator[Concern]:
    status = facts.status
    silent = [report for report in status.workers if report.name not in status.live_workers]
    deaths = {
        report.name: f"{report.name} has been silent since {when(report.ok_at)}: killed, or frozen."
        for report in silent
        if report.ok_at
    }
    remedy = "Start one with `modelrank run`."
    if facts.turns and not status.live_workers:
        yield stalled("workers", "No worker is running.", " ".join(deaths.values()), remedy)
        return
    for name, cause in deaths.items():
        yield Concern(f"worker:{name}", cause, f"The next worker takes over its work. {remedy}")
    if facts.turns:
        yield from _stuck(facts)


def _stuck(facts: FleetFacts) -> Iterator[Concern]:
    """Finds a worker that seems live but does no work. That can happen because its heartbeat has a
    thread of its own.
    """
    began = facts.running_since or facts.now
    # Missed wakeups may wait for fresh prices, but a job waits for nothing.
    jobs = [turn.due_at for task, turn in facts.turns.items() if task.startswith("job/")]
    due = min(jobs, default=facts.now)
    ends = [time for job in facts.status.jobs for time in (job.ok_at, job.failed_at) if time]
    last = max([began, *ends])
    if facts.now - max(due, began) > HEARTBEAT_GRACE:
        headline = f"No worker has taken up the work that was due at {when(due)}."
        yield stalled("stuck", headline, "The worker is stuck.", RESTART)
    elif facts.now - last > JOB_GAP:
        headline = f"No job has ended since {when(last)}."
        yield stalled("stuck", headline, "The worker is stuck.", RESTART)
