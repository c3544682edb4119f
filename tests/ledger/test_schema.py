import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import text

from modelrank.config.errors import ModelRankError
from modelrank.ledger import meta, schema
from modelrank.ledger.database import Ledger


def test_the_migrations_give_exactly_the_tables_in_the_code(world):
    with world.ledger.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, schema.metadata()) == []


def test_a_ledger_from_a_newer_release_is_refused(world):
    with world.ledger.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ModelRankError, match="newer"):
        Ledger(world.user.home.ledger_url)


def test_a_reader_is_not_blocked_by_a_write_and_sees_none_of_it(world):
    with world.ledger.write() as writing:
        meta.put(writing, "paused", "true")
        writing.flush()
        assert world.user.run("board", "--json").json["models"] == []
        with world.ledger.read() as reading:
            assert not meta.is_paused(reading)


def test_a_file_that_is_no_ledger_gets_a_message(user):
    assert "no ledger" in user.attempt("audit").err
    user.write("ledger.db", "not a database, " * 100)
    assert "Cannot open the ledger" in user.attempt("board").err
