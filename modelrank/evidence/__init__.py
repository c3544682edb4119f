"""Finds and caches the news, data series and users' files that a model is shown.

Whatever is fetched is cached in the ledger with the time at which it was first seen, so that a
replay can show only what was known at each moment. A *topic* is the feed or search query under
which articles are cached. A *download* is one request that would refresh the cache. A *mandate* is
a strategy's file, which can name feeds, a search, series and files.

- Entry points: `gather` collects a wakeup's evidence, `search` runs one query, and `lookups` serves
  a researching model's tools. `watching` makes a market due for review when news arrives.
- Fetching: `sources` and `series` build the downloads, and `fetching` runs them.
- Storage: `cache` stores articles, and chooses which ledger's cache is read.
- Choosing: `wording` finds key words, `ranking` orders articles, and `own_files` excerpts files.

Start with `gather.gather`.
"""
