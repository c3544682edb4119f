"""Settings for the live fleet and its workers."""

from pydantic import Field, PositiveInt

from modelrank.config.section import Section, Share


class Run(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
    """The most wakeups (turns of a strategy) that each worker process runs at the same time."""
    calls_per_provider: dict[str, PositiveInt] = Field(default_factory=dict)
    """The most calls that each worker makes to one provider at the same time, such as `{ openai = 4
    }`. A provider is the part of a model's id before the slash. `ollama` has a limit of 2 unless
    you set one.
    """
    head_start: Share = 0.1
    """The share of the daily budget that can be spent right after midnight UTC. The rest is
    released evenly through the day. At 1, all of it is available at once.
    """
    worker_timeout_seconds: float = Field(default=60.0, ge=1, le=86_400)
    """How long a worker may go without a heartbeat before it counts as dead."""
    shutdown_seconds: int = Field(default=60, ge=1, le=3600)
    """How long a worker that is told to stop waits for the work that is under way."""
