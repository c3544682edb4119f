"""The catalyst arena's pages and API."""
