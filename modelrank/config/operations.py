"""Settings for alerts, health and reconciling spend."""

from pydantic import Field, NonNegativeFloat

from modelrank.config.section import Section, Variable


class Operations(Section):
    stalled_after_minutes: float = Field(default=30.0, gt=0, le=60 * 24 * 365)
    idle_after_hours: float = Field(default=48.0, gt=0, le=24 * 365)
    overdue_after_hours: float = Field(default=72.0, ge=0, le=24 * 365)
    min_free_disk_mb: NonNegativeFloat = 500.0
    # A webhook's address is its credential, so it is named and never written down.
    webhook_url_env: Variable | None = None
    reconcile_days: float = Field(default=3.0, ge=0, le=365)
    spend_logs_key_env: Variable | None = None
