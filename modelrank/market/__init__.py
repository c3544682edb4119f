"""Pool arithmetic and the exchange."""
