"""Mandate files, their loader and the algorithmic strategies."""
