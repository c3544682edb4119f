"""Settings for alerts, health and reconciling spend."""

from pydantic import Field, NonNegativeFloat

from modelrank.config.section import Section, Variable


class Operations(Section):
    stalled_after_minutes: float = Field(default=30.0, gt=0, le=60 * 24 * 365)
    """How long work may wait or keep failing before `modelrank status` and the alerts report it."""
    idle_after_hours: float = Field(default=48.0, gt=0, le=24 * 365)
    """How long the fleet may go without any answer from a strategy before that is reported as a
    problem. Raise it if no strategy wakes that often.
    """
    overdue_after_hours: float = Field(default=72.0, ge=0, le=24 * 365)
    """How long a closed market may go without an outcome before it is reported as overdue."""
    min_free_disk_mb: NonNegativeFloat = 500.0
    """A problem is reported when the ledger's disk has less than this many megabytes free."""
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
