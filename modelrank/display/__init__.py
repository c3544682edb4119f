"""Figures and tables for people, in the terminal, on the site and as CSV."""
