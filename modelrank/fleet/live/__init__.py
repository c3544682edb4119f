"""The live fleet: workers that wake strategies and run jobs, durably, on DBOS."""
