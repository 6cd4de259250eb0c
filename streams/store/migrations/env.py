"""Alembic runs this file, inside the transaction that the caller holds."""

from alembic import context

from streams.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
