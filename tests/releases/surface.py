"""The names that programs rely on, read from whichever release is imported."""

import importlib
import inspect
from typing import get_args

import typer
from pydantic import BaseModel

from modelrank.cli.main import app
from modelrank.config.settings import Settings

PYTHON_NAMES = {
    "modelrank": "Ledger ModelRankError open_ledger replay",
    "modelrank.strategies.algorithm": "Algorithm Article Market Rung Situation View",
    "modelrank.feeds.public": "Reply",
    "modelrank.questions.kind": "DAY Ask Draft Finding Kind NeedsPerson NotYet Skip period_of "
    "start_of",
}


def commands(command=None, path="modelrank"):
    command = command or typer.main.get_command(app)
    yield path
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for place, argument in enumerate(arguments, 1):
        yield f"{path} argument {place}: {argument.name}"
    for option in (each for each in command.params if each not in arguments):
        yield from (f"{path} {flag}" for flag in [*option.opts, *option.secondary_opts])
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def settings(table=Settings, path=""):
    for name, field in table.model_fields.items():
        yield path + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if inspect.isclass(kind) and issubclass(kind, BaseModel):
                yield from settings(kind, f"{path}{name}.")


def routes(routers):
    for router in routers:
        for route in router.routes:
            yield route.path
            yield from (f"{route.path}?{name}" for name in _parameters(route.dependant))


def _parameters(dependant):
    yield from (parameter.alias for parameter in dependant.query_params)
    for other in dependant.dependencies:
        yield from _parameters(other)


def api_fields(openapi):
    for path, methods in openapi["paths"].items():
        reply = methods["get"]["responses"]["200"].get("content", {}).get("application/json", {})
        yield from _fields(reply.get("schema", {}), path, openapi["components"]["schemas"])


def _fields(schema, path, known):
    if "$ref" in schema:
        schema = known[schema["$ref"].rpartition("/")[2]]
    for name, inner in schema.get("properties", {}).items():
        yield f"{path} {name}"
        yield from _fields(inner, f"{path} {name}", known)
    for inner in [*schema.get("anyOf", ()), schema.get("items")]:
        if inner:
            yield from _fields(inner, path, known)


def python_names():
    for module, names in PYTHON_NAMES.items():
        for name in names.split():
            found = getattr(importlib.import_module(module), name)
            yield from _described(f"{module}.{name}", found)
            for member in vars(found) if inspect.isclass(found) else ():
                if not member.startswith(("_", "model_")):
                    yield from _described(f"{module}.{name}.{member}", getattr(found, member))


def _described(name, found):
    yield name
    if inspect.isfunction(found) or hasattr(found, "__dataclass_fields__"):
        for place, parameter in enumerate(inspect.signature(found).parameters.values()):
            by_place = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            yield f"{name}({place if by_place else '*'}: {parameter.name})"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name} is optional)"


def surface(client):
    """`client` reaches a running site."""
    from modelrank.web.routes import modules

    found = {
        "commands": commands(),
        "settings": settings(),
        "routes": routes(module.router for module in modules()),
        "api": api_fields(client.get("/openapi.json").json()),
        "python": python_names(),
    }
    return {kind: sorted(set(names)) for kind, names in found.items()}
