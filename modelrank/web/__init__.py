"""The read-only site: pages, the API and downloads."""
