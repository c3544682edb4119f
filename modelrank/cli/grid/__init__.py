"""The `grid` commands, for the benchmark in which models predict the same crypto charts.

`modelrank.grid` defines the terms and does the work. Start with `commands`. `tables` prints.
"""
