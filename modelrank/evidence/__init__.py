"""What a model may read: search, cache and dates."""
