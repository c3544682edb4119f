"""Runs a strategy's wakeups, from choosing the markets to placing the bets, and their panels.

In a *wakeup*, a strategy reviews a few markets. They go into a *brief*, with the mandate and the
evidence. An *entrant* is a model, a recipe or a bot; the die *rolls* one to answer the brief, and
its answer is traded. In a *panel*, the other entrants answer the same brief without trading, so
that all can be compared on the same questions.

- `graph` runs a wakeup's steps, with the help of `context`, `steps` and `drivers`.
- `opening` begins a wakeup with the markets that `queue` and `groups` choose.
- `calibration` corrects the answer, `sizing` turns it into stakes, and `trading` places them.
- `panels` asks the other entrants as often as `panel_rates` allows. `answer_rows` stores the
  answers.
- `stored_briefs` and `stored_panels` keep each panel's brief, which `asking_again` can ask later.
- `drafters` keeps a model from the questions that it wrote, `rules` opens a window when the
  settings change, and `streaks` rests a model that keeps giving nothing usable.

Start with `graph.wake`.
"""
