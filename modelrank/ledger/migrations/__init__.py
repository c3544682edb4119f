"""The Alembic migrations that build the ledger's tables. A released one is never edited.

They form one numbered chain in `versions`. `draft` writes the next one from the declared tables,
and `env` is Alembic's entry point. `ledger.schema.upgrade` applies them.
"""
