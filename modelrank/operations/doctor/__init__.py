"""Trying everything that a fleet depends on, before or while it runs."""
