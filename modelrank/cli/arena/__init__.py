"""The catalyst arena's commands."""
