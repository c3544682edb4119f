"""The die, the one door to any model, spend and budget."""
