"""Where live questions come from, and how they are settled."""
