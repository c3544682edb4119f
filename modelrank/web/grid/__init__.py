"""The price grid's pages and API."""
