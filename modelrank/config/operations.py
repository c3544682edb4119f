"""Settings for alerts, health and reconciling spend."""

from pydantic import Field, NonNegativeFloat

from modelrank.config.section import Section, Variable


class Operations(Section):
    stalled_after_minutes: float = Field(default=30.0, gt=0, le=60 * 24 * 365)
    """How long a wait or a failure lasts before it is a concern."""
    idle_after_hours: float = Field(default=48.0, gt=0, le=24 * 365)
    """Raise it if no strategy wakes that often."""
    overdue_after_hours: float = Field(default=72.0, ge=0, le=24 * 365)
    """From a market's close, with no outcome."""
    min_free_disk_mb: NonNegativeFloat = 500.0
    """Less is a concern."""
    webhook_url_env: Variable | None = None
    """The variable that holds the webhook's address, which is its credential."""
    reconcile_days: float = Field(default=3.0, ge=0, le=365)
    """How far back a proxy's spend log is read; 0 turns that off."""
    spend_logs_key_env: Variable | None = None
    """The variable that holds a key for that log, if not the model's."""
