"""The wakeup graph, with calibration and sizing."""
