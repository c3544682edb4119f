"""New ledgers at a tenth of the CPU, which is otherwise a ninth of the whole run.

The first on each database is migrated for real, and the others repeat its statements. A ledger
that holds anything is always migrated for real.
"""

from sqlalchemy import event, inspect

from modelrank.ledger import schema

migrate = schema.upgrade
_recorded = {}


def upgrade(connection):
    kind = connection.dialect.name, schema.MIGRATIONS
    if inspect(connection).get_table_names():
        migrate(connection)
    elif statements := _recorded.get(kind):
        for statement, parameters in statements:
            connection.exec_driver_sql(statement, parameters)
    else:
        _recorded[kind] = _writes_of_migrating(connection)


def _writes_of_migrating(connection):
    statements = []

    def note(_connection, _cursor, statement, parameters, *_):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA")):
            statements.append((statement, parameters))

    event.listen(connection, "before_cursor_execute", note)
    migrate(connection)
    event.remove(connection, "before_cursor_execute", note)
    return statements
