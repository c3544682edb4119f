"""Settings, the clock, errors and logging."""
