"""Catching up: an entrant answers past panels that it missed, such as those before it joined.

A *panel* is every entrant answering the same *brief*: the markets and evidence of one wakeup, which
are stored. An entrant is asked only the briefs from its *clean date* on, which is the first day of
which it can know nothing. `missed` finds those briefs and estimates their cost, and `run` asks
them. Start with `run.CatchUp`.
"""
