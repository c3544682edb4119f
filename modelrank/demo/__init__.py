"""The demo, which replays bundled markets with real local models, and needs no API key.

A *tape* is a CSV file of recorded markets, and a *replay* runs the strategies through it under a
virtual clock. The *pool* is the set of models that compete. They run in Ollama, and their cost is
the electricity that they use.

- `ollama` finds the user's Ollama server, or installs and starts one.
- `models` lists, downloads and loads its models, and `weights` converts their files.
- `pool` uses both to provide models that are ready to call.
- `run` chooses the demo's folder, and builds the replay.

Start with `pool.local_pool`, then `run.demo_replay`.
"""
