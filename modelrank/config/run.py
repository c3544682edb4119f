"""Settings for the live fleet and its workers."""

from pydantic import Field, PositiveInt

from modelrank.config.section import Section, Share


class Run(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
    calls_per_provider: dict[str, PositiveInt] = Field(default_factory=dict)
    head_start: Share = 0.1
    worker_timeout_seconds: float = Field(default=60.0, ge=1, le=86_400)
    shutdown_seconds: int = Field(default=60, ge=1, le=3600)
