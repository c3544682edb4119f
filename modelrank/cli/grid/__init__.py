"""The price grid's commands."""
