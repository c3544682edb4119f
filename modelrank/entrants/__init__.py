"""Whatever answers a brief: a model, a researcher, an algorithm or a recorded forecast."""
