"""Chooses the model for a strategy's turn, sends every paid request, and records its cost.

A *call* is one piece of work that is stored as a row of `calls`, such as a model's reply or a
search. Its *key* names it, so that a stored reply is never bought again. Its *purpose* says what it
is for, and its *payee* is the model or service that is paid. A *cap* limits one day's dollars. An
*entrant* is whatever competes: a model, a bot, or a *recipe* made of models. The *die* is the
seeded random choice of an entrant for each *wakeup*, which is one turn of a strategy. It is
weighted toward the cheap ones.

Start with `Router.pay` in `router.py`, which reserves money, sends a request and settles the bill.

- Before a call: `availability` and `costly_calls` say who can be called, `die` picks one, `budget`
  checks the caps and the pause, and `reservations` sets the money aside.
- The request: `request` and `purposes` describe it, `formats` and `reply_limits` fit it to the
  model, and `provider` sends it through LiteLLM and `transport`. `timing` and `interrupt` end the
  wait.
- The reply: `reply`, `dialects` and `web_search` read it, `failures` says what an error amounts to,
  and `served` keeps each model's answers in its own record.
- The money: `prices` works out a cost, `spend` says what a call counts as wherever it is shown, and
  `reconcile` corrects costs from a proxy's log.
"""
