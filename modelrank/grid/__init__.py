"""The price grid: every model calls the same crypto charts."""
