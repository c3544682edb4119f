"""One store of compiled SQL for all engines, since each test opens several ledgers.

SQLAlchemy keeps one for each engine, and compiling anew was a twelfth of the whole run.
"""

from sqlalchemy.util import LRUCache


class _ByKindOfDatabase(LRUCache):
    """A key starts with the engine's own dialect object, which no other engine would match."""

    def get(self, key, default=None):
        return super().get((type(key[0]), *key[1:]), default)

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


_shared = _ByKindOfDatabase(5000)


def sharing(create_engine):
    def create(*arguments, **options):
        return create_engine(*arguments, execution_options={"compiled_cache": _shared}, **options)

    return create
