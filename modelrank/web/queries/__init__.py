"""What the pages read from the ledger. Every query has a bound that an index serves."""
