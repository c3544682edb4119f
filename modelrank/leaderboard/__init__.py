"""Scores and snapshots."""
