"""Find out which language model forecasts the real future best for the money."""
