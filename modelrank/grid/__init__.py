"""The price grid, a benchmark in which every model predicts the same crypto charts.

A *cell* pairs a *horizon*, which is how far ahead to predict, with the *timeframe* of the chart's
candles. A *slot* is an hour at which questions are asked. A *question* is one instrument (a coin)
in one cell at one slot, and its *payload* is the prompt. The *panel* is the models that are asked.
A *call* is one model's answer: long, short or sideways, with a confidence, a target and a stop. An
*epoch* is a period under one set of rules. Times are mostly seconds since 1970, in UTC.

- Prices: `cells` and `candles` define them. `live` fetches them, and `candle_files` reads them.
- Asking: `live` and `replay` drive `asking`, with the prompt and the reader in `form`. `epochs`
  tracks the rules.
- Scoring: `store` loads `calls`, and `settlement` works out their results. `standings`,
  `calibration` and `outlook` sum these up, with intervals from `rates`.
- Showing: `record` loads a ledger's grid for `report`, `questions`, `snapshots` and `exports`.
  `columns` describes the figures, and `scoring` scores a file of calls without a ledger.

Start with `live.tick` for asking, and `record.load_record` for scoring.
"""
