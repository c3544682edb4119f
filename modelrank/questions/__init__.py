"""Generated markets: drafting them from a source, and settling them against it."""
