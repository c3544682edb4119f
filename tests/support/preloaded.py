"""What a worker imports, loaded once by the process that workers are forked from."""

import gc
import importlib
import pkgutil

from sqlalchemy.orm import configure_mappers

import modelrank
from modelrank.router.provider import load_litellm

LATE = (
    "croniter",
    "openai.resources.chat",
    "sqlalchemy.dialects.postgresql.psycopg",
    "sqlalchemy.dialects.sqlite",
    "psycopg",
)
PARTS = (
    "modelrank.cli.main",
    "modelrank.fleet.live.",
    "modelrank.venues.",
    "modelrank.web.",
)

load_litellm()
ours = [found.name for found in pkgutil.walk_packages(modelrank.__path__, "modelrank.")]
for name in (*LATE, *(name for name in ours if name.startswith(PARTS))):
    importlib.import_module(name)
configure_mappers()
gc.freeze()
