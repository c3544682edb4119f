"""Settings for the live fleet and its workers."""

from pydantic import Field, PositiveInt

from modelrank.config.section import Section, Share


class Run(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
    """Wakeups at a time on each worker."""
    calls_per_provider: dict[str, PositiveInt] = Field(default_factory=dict)
    """Open calls on each worker, by the prefix of a model's id; `ollama` has 2."""
    head_start: Share = 0.1
    """The share of a day's cap that is open at midnight; 1 turns pacing off."""
    worker_timeout_seconds: float = Field(default=60.0, ge=1, le=86_400)
    """Silence after which a worker counts as dead."""
    shutdown_seconds: int = Field(default=60, ge=1, le=3600)
    """How long a stop waits for work in flight."""
