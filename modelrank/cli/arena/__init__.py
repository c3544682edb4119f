"""The `arena` commands, for the benchmark in which models predict the same scheduled events.

`modelrank.arena` defines the terms and does the work. Start with `commands`. `tables` prints.
"""
