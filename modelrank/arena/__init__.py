"""The catalyst arena, a benchmark in which every model predicts the same scheduled events.

An *event* is a scheduled announcement, such as a company's earnings. Its *catalyst type* lists the
*fields* to predict, such as revenue. A model's *prediction* gives a value and a confidence for each
field, and is then *locked* against change. An *actual* is a field's true value. A numeric field
scores 100 less its error times its *scale*, but not under 0. A categorical field scores 100 or 0.

- Events: `catalysts` loads the types, `calendar` reads files of events, and `events` stores them.
- Predictions: `predicting` asks the models, with the prompt and the reader in `form`.
- Actuals: `actuals` stores those that a user enters or `fetching` finds. `amounts` reads figures.
- Results: `record` loads each event with its changes, scored by `scoring`. `standings` ranks the
  models, and `board` adds costs, confidence and herding.
- Output: `columns`, `exports` and `transcripts`. `recorded` scores a file without a ledger.

Start with `events.CatalystEvent`, then `predicting.predict` and `record.load_results`.
"""
