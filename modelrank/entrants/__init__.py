"""Defines whatever answers a brief: a model, a recipe, a bot or an algorithm.

A *brief* is what is asked: the markets, a strategy's instructions (its *mandate*) and the evidence.
An *entrant* answers briefs. An *attempt* is one entrant's work on one brief. Its calls are stored
under the attempt's key, so work that was cut off can start again without paying twice. A *recipe*
is an entrant that the settings declare, such as an ensemble, and its *members* are the models that
it asks.

Start with `entrant.py`, which defines these, and `pool.py`, which makes the entrant for a name.
The briefs are in `brief.py`, `quantity_brief.py` and `question.py`. The entrants are in
`model.py`, `ensemble.py`, `web_researcher.py` (built on `researcher.py`), `service.py`,
`algorithm.py` and `bot.py` (with the `bot_` files). `panel.py` asks several at once.
`estimates.py` guesses what they will cost, and `trial.py` measures that on a sample brief.
"""
