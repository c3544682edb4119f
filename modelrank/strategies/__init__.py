"""Loads the strategies, and decides which markets each of them reviews.

A *strategy* is a lasting agent with cash, positions and notes. Its *mandate* is a Markdown file
that gives its subject and method. A *specialist* gets the markets whose text fits its mandate, and
a *generalist* gets those that fit no specialist. An *algorithmic* strategy uses Python code in
place of a model, and chooses its own markets.

- `mandate` reads one file. `loader` reads the files in `bundled`, `algorithmic` and the user's
  folder, and `roster` keeps the ledger's strategies in step with them.
- `relevance` scores a market's text against the mandates, `matching` chooses strategies by those
  scores, and `assignments` stores the result.
- `algorithm` is the interface for algorithms. `importing` loads one, and `rungs` tells it the terms
  of markets that ask about a threshold.

Start with `mandate`, then `matching.Matcher`.
"""
