"""Catching up: an entrant answers past questions that it missed, such as those before it joined.

A *panel* is every entrant answering the same *brief*: the markets and evidence of one wakeup, which
are stored. An entrant is asked only the briefs from its *clean date* on, which is the first day of
which it can know nothing from its training. `missed` finds those briefs and estimates their cost,
and `run` asks them. Start with `run.CatchUp`.
"""
