"""Helps an author to write a strategy, preview it, try it and compare it. None of it trades.

A *mandate* is the file that defines a strategy, and each edit of it is a new *version*. A *brief*
is what a model is asked: some markets, the mandate's text, and news. A *tape* is a CSV of recorded
markets. A *comparison* gives the same markets to two *sides*: two mandates, or two sets of
settings.

Start with `workspace.py`, which finds mandates and their earlier versions in the author's home.
`drafts.py` starts and checks a mandate, `matches.py` finds its markets, and `preview.py` builds
and tries its next brief. `comparing.py` sets up a comparison, on a tape or on the ledger's stored
briefs (`on_history.py`), and `billing.py` charges its calls to the home. `results.py` reads scores
and profits and says what to mend, and `pairing.py` gives the verdict. `comparison.py` has what both
kinds of comparison share, such as their warnings.
"""
