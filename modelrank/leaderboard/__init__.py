"""Turns the ledger's rows into the leaderboard: its figures, its two verdicts and the pick.

A *board* compares the entrants over a span of time. *Best value* is the verdict on play money won
for each dollar spent. *Best forecaster* is the verdict on skill in *panels*, where every entrant
answers the same question. A verdict names a *leader* only where the lead is proven, whereas the
*pick* is the best choice on the evidence so far. `method.md` defines every figure.

Start with `board`, which builds a board from these parts:

- `loading`, `answers` and `event_answers` read the ledger into arrays, which `facts` describes.
- `standings` ranks by value, `forecasters` ranks by skill, and `pick` chooses.
- `verdicts` puts the results into sentences, and `columns` names the figures.

`snapshots` stores boards, `versus` and `what_if` compare chosen entrants, `consensus` pools their
forecasts, and `exports` gives the rows from which a reader can work out a board again. `tape`
writes the export that a replay reads.
"""
