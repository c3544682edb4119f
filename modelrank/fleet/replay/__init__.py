"""The whole fleet on recorded markets, under a virtual clock."""
