"""The whole fleet on a bundled tape, with real local models."""
