"""The algorithms that come with ModelRank, each beside its mandate."""
