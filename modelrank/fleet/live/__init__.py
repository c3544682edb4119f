"""The live fleet: worker processes that wake strategies and run jobs on the real clock.

Work is queued in DBOS, a library that stores its queues in the ledger's database, so that work
survives a crash. A *task* is one strategy's wakeups, one job, or one entrant's panel answers. A
*turn* is one time at which a task is due, and a wakeup's *slot* names the turn that it serves. A
*tick* is one check for what is due.

- `worker` is the process. `once` drives it through a single round, for `run --once`.
- `loading` reads the settings and mandates as they change.
- `tick` queues what is due by the `timetable`, and the early wakeups from `backlog`.
- `engine` runs the queued work, and records how each job fared.
- `presence` takes over from dead workers, and `rewinding` recovers from a wrong clock.

Start with `worker.Worker`, and then `tick.Ticker`.
"""
