"""Proper scores and intervals."""
