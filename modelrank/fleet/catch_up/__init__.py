"""Catching up: an entrant answers the stored briefs of the panels that it missed."""
