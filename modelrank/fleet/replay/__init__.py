"""Runs the whole fleet on recorded markets, under a virtual clock.

A *tape* holds the markets' prices and outcomes, and an *instant* is one time on it. Usually real
models are called. If the tape also holds *recorded* forecasts, those are used and nothing is
called.

- `inputs` reads the tape and the settings, `start` chooses where to begin, `estimate` works out the
  cost, and `lock` keeps two replays out of one folder.
- `run` steps through the instants that `timeline` builds.
- `batches` wakes the strategies with real models. `recorded` plays recorded forecasts instead.

Start with `run.Replay`.
"""
