"""Whatever answers a brief: a model, a recipe, a bot, an algorithm or a recorded forecast."""
