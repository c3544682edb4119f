"""Settings for `modelrank run`: its worker processes, its health and alerts, and its web site."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from modelrank.config.section import Section, Share, Variable


class Run(Section):
    concurrency: int = Field(default=8, ge=1, le=256)
    """The most wakeups (turns of a strategy) that one `modelrank run` runs at the same time."""
    calls_per_provider: dict[str, PositiveInt] = Field(default_factory=dict)
    """The most calls that each `modelrank run` process makes to one provider at the same time, such
    as `{ openai = 4 }`. A provider is the part of a model's id before the slash. `ollama` has a
    limit of 2 unless you set one.
    """
    head_start: Share = 0.1
    """The share of the daily budget that can be spent right after midnight UTC. The rest is
    released evenly through the day. At 1, all of it is available at once.
    """
    worker_timeout_seconds: float = Field(default=60.0, ge=1, le=86_400)
    """How long a worker (one `modelrank run` process) may be silent before it counts as dead."""
    shutdown_seconds: int = Field(default=60, ge=1, le=3600)
    """How long `modelrank run`, once it is told to stop, waits for the work that is under way."""


class Operations(Section):
    stalled_after_minutes: float = Field(default=30.0, gt=0, le=60 * 24 * 365)
    """How long work may wait or keep failing before `modelrank status` and the alerts report it."""
    idle_after_hours: float = Field(default=48.0, gt=0, le=24 * 365)
    """How long `modelrank run` may go without any answer from a strategy before that is reported as
    a problem. Raise it if no strategy takes a turn that often.
    """
    overdue_after_hours: float = Field(default=72.0, ge=0, le=24 * 365)
    """How long a closed market may go without an outcome before it is reported as overdue."""
    min_free_disk_mb: NonNegativeFloat = 500.0
    """A problem is reported when the database's disk has less than this many megabytes free."""
    webhook_url_env: Variable | None = None
    """The environment variable that holds the address of a webhook for alerts. The address stays
    out of this file because anyone who has it can post to it.
    """
    reconcile_days: float = Field(default=3.0, ge=0, le=365)
    """How many days back a LiteLLM proxy's spend log is read, to correct the recorded costs of
    calls. At 0, it is not read.
    """
    spend_logs_key_env: Variable | None = None
    """The environment variable that holds a key for the LiteLLM proxy's spend log. If unset, the
    model's own key is used.
    """


class Site(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address on which the web site listens. With the default, only this machine
    can reach it.
    """
    port: int = Field(default=8000, ge=0, le=65535)
    """The port on which the web site listens. At 0, any free port is taken."""
    public: bool | None = None
    """Whether the site hides what only its operator should see: the `/fleet` page, errors, and text
    that could quote a strategy author's files. If unset, this is true when the site listens beyond
    this machine, and for any request that a proxy has forwarded.
    """
