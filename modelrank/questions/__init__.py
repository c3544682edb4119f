"""Generates new markets from public sources, and resolves them against the same sources.

A *kind* is one family of questions, such as company earnings or FRED releases. Each night it goes
through its *subjects*, such as tickers, and writes *drafts*. A draft is a group of markets that
open together, and is often a *ladder* of thresholds on one figure. Later the kind reads the answer,
a *finding*, from its source. A question that it cannot decide goes to a *queue* for a person, and
is cancelled if nobody decides it in time.

- `kind` is the interface, and `kinds` holds the bundled kinds.
- `generation` opens the drafts as markets, and `resolving` proposes their outcomes. Both use
  `passes` so that one failure does not stop the rest.
- `priors` and `durations` compute opening prices from history.
- `drafting`, `judging` and `house` make the model calls of the news kind.

Start with `kind.Kind`, then `kinds/crypto.py` as a short example.
"""
