"""The `arena` commands, for the benchmark in which models predict the same scheduled events.

`modelrank.arena` defines the terms and does the work. Start with `commands`, which holds the group
and the commands that change the ledger. `reports` has those that only read, and `tables` prints.
"""
