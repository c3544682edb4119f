"""Changes the text that a session reads, while the stored rows stay as they are.

*Text* is any `prose` or `document` column. A *rule* is a function that is given a table and the
values read from one row, and returns the values that the reader should get instead. It applies to
queries for whole rows and for single columns alike, so no query has to remember it. Only queries
made through `session.connection()` are not filtered.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Column, Label, Result, Select, Table, event, inspect
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData
from sqlalchemy.orm import Mapper, ORMExecuteState, QueryContext
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session

from modelrank.config.secrets import Redactor
from modelrank.ledger.tables.columns import Document, Prose

Rule = Callable[[Table, Mapping[str, Any]], Mapping[str, Any]]


def filter_text(session: Session, rule: Rule | None = None, needs: Collection[str] = ()) -> None:
    """Makes the session apply `rule` to all text that it reads from now on, and redact secrets.

    `needs` names the columns that the rule looks at. They are read along with any text.
    """
    redactor = Redactor()

    def changes(table: Table, row: Mapping[str, Any]) -> dict[str, Any]:
        shown = {**row, **rule(table, row)} if rule else row
        return {name: redactor.value(shown[name]) for name in text_columns(table) if name in row}

    @event.listens_for(session, "loaded_as_persistent")
    def filter_row(_session: Session, row: Any) -> None:
        for name, value in changes(row.__table__, vars(row)).items():
            set_committed_value(row, name, value)

    session.info["filter_row"] = filter_row

    @event.listens_for(session, "do_orm_execute")
    def filter_columns(execution: ORMExecuteState) -> Result[Any] | None:
        return _filtered(execution, changes, needs)


@event.listens_for(Mapper, "refresh")
def _filter_again(row: Any, context: QueryContext | None, _columns: object) -> None:
    """Filters a row again when columns that its first query left out are loaded."""
    if isinstance(context, QueryContext) and (again := context.session.info.get("filter_row")):
        again(context.session, row)


@cache
def text_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if _is_text(column)]


def _is_text(column: Any) -> bool:
    return isinstance(column.type, Prose | Document)


def _filtered(execution: ORMExecuteState, rule: Rule, needs: Collection[str]) -> Result[Any] | None:
    """Runs a query that selects single text columns, and returns its rows with `rule` applied.

    For any other query it returns None, which tells SQLAlchemy to run the query as usual.
    """
    query = execution.statement
    if not isinstance(query, Select) or not any(map(_is_text, query.selected_columns)):
        return None
    selected = query.column_descriptions
    # For each table or alias that supplies text, this maps column names to positions in a row.
    places: dict[Any, dict[str, int]] = {}
    for place, each in enumerate(selected):
        column = _column_behind(each["expr"])
        if column is not None and _is_text(column):
            places.setdefault(column.table, {})[column.name] = place
    if not places:
        return None
    texts = {source: dict(found) for source, found in places.items()}
    added: list[Any] = []
    for source, found in places.items():
        for name in needs:
            if name in source.c and name not in found:
                found[name] = len(selected) + len(added)
                added.append(source.c[name].label(None))
    tables = {source: _table_behind(source.c[next(iter(texts[source]))]) for source in texts}
    result = execution.invoke_statement(query.add_columns(*added))

    def rows() -> Iterator[Sequence[Any]]:
        for row in result:
            shown = list(row[: len(selected)])
            for source, found in places.items():
                new = rule(tables[source], {name: row[place] for name, place in found.items()})
                for name, place in texts[source].items():
                    shown[place] = new.get(name, row[place])
            yield tuple(shown)

    names = list(result.keys())[: len(selected)]
    return IteratorResult(SimpleResultMetaData(names), rows())


def _column_behind(selected: Any) -> Column[Any] | None:
    """Returns the column that a selected item reads, or None for a row or a computed value."""
    found = getattr(inspect(selected), "expression", None)
    while isinstance(found, Label):
        found = found.element
    return found if isinstance(found, Column) else None


def _table_behind(column: Any) -> Any:
    """Returns the table that a column comes from, even through an alias or a subquery."""
    return next(iter(column.base_columns)).table
