"""Alembic's entry point. Migrations run inside the caller's transaction."""

from alembic import context

from modelrank.ledger import schema

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=schema.metadata(),
    render_as_batch=True,
    render_item=context.config.attributes.get("render_item"),
)
context.run_migrations()
