"""Decides what runs when: the live schedule, replays of recorded markets, and catching up.

The *fleet* is all the strategies and entrants of one home, running together. A *wakeup* is one turn
of a strategy, which the package `agents` carries out. A *job* is any other recurring work. To
*enrol* is to record in the ledger which entrants and strategies take part, which is the *roster*.

- `live` runs workers on the real clock, and `jobs` lists their recurring work.
- `replay` runs the fleet over recorded markets, on a virtual clock.
- `catch_up` has an entrant answer the past questions that it missed.
- `startup` enrols a fleet, and keeps homes that share a database from undoing each other.

Start with `live.worker.Worker`, or with `replay.run.Replay`, which is simpler.
"""
