"""The price grid, a benchmark in which every model predicts the same crypto charts.

A *cell* pairs a *horizon*, which is how far ahead to predict, with the *timeframe* of the chart's
candles. A *slot* is an hour at which questions are asked. A *question* is one instrument (a coin)
in one cell at one slot, and its *payload* is the prompt. The *panel* is the models that are asked.
A *call* is one model's answer: long, short or sideways, with a confidence, a target and a stop. An
*epoch* is a period under one set of rules. Times are mostly seconds since 1970, in UTC.

- Prices: `cells` and `candles` define them. They come from `market_data` or `candle_files`.
- Asking: `live` and `replay` drive `asking`, which uses `payload` and `form`. `estimate` gives the
  cost beforehand, and `epochs` tracks the rules.
- Scoring: `store` or `call_files` loads `calls`, and `settlement` works out their results.
  `standings`, `calibration`, `council` and `outlook` sum these up, with intervals from `rates`.
- Showing: `record` loads a ledger's grid for `report`, `questions`, `snapshots` and `exports`.
  `columns` describes the figures, and `scoring` scores files without a ledger.

Start with `live.tick` for asking, and `record.load_record` for scoring.
"""
