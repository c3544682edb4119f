"""Write the two references from the code: `python docs/generate.py`.

A setting is described by the string under its field, and a command by its help.
"""

import ast
import inspect
import json
import textwrap
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from modelrank.cli.contents import HEADINGS
from modelrank.cli.main import app
from modelrank.config.section import Section, Source
from modelrank.config.settings import Settings

MARK = "<!-- The rest is written by docs/generate.py. -->\n"
LONG_LIST = 4
# A parameter that at least this many commands take, in the same words, is explained once.
COMMON = 3


def settings():
    """A table for each class, headed by every table of the file that has its keys."""
    places = defaultdict(list)
    for place, section in tables(Settings, ""):
        for kind in reversed(section.__mro__):
            if issubclass(kind, Section) and descriptions(kind):
                places[kind].append(place)
    for kind, names in places.items():
        heading = ", ".join(f"`{name}`" for name in names)
        if kind in (Settings, Source):
            heading = "The top level" if kind is Settings else "Every outside service"
        yield f"\n## {heading}\n\n| Key | Default | Meaning |\n|---|---|---|"
        for name, meaning in descriptions(kind).items():
            field = kind.model_fields[name]
            yield f"| `{name}` | {default(field)} | {meaning}{choices(field, meaning)} |"


def tables(section, path, is_list=False):
    yield f"[[{path}]]" if is_list else f"[{path}]", section
    for name, field in section.model_fields.items():
        if inner := section_in(field.annotation):
            origin = get_origin(field.annotation)
            place = f"{path}.{name}".lstrip(".") + (".NAME" if origin is dict else "")
            yield from tables(inner, place, origin is tuple)


def section_in(annotation):
    kinds = [x for x in (annotation, *get_args(annotation)) if inspect.isclass(x)]
    return next((x for x in kinds if not get_origin(x) and issubclass(x, Section)), None)


def descriptions(kind):
    """Of the fields that this very class declares. Only a table may go without one."""
    found = {}
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for line, following in pairwise([*body, None]):
        if isinstance(line, ast.AnnAssign) and (name := line.target.id) in kind.model_fields:
            if isinstance(following, ast.Expr):
                found[name] = " ".join(following.value.value.split())
            elif not section_in(kind.model_fields[name].annotation):
                raise ValueError(f"{kind.__name__}.{name} has no description.")
    return found


def default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, (), {}, ""):
        return ""
    if isinstance(value, tuple):
        names = [str(getattr(item, "id", item)) for item in value]
        return ", ".join(names[:LONG_LIST]) + ("…" if len(names) > LONG_LIST else "")
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def choices(field, meaning):
    """The other values, unless `meaning` names them."""
    if get_origin(field.annotation) is not Literal:
        return ""
    others = [f"`{x}`" for x in get_args(field.annotation) if x != field.default]
    unnamed = [x for x in others if x not in meaning]
    return f" Or {', '.join(unnamed)}." if unnamed else ""


def commands():
    root = typer.main.get_command(app)
    everything = dict(leaves(root, ""))
    uses = Counter(line(x) for command in everything.values() for x in described(command))
    common = [text for text, count in uses.items() if count >= COMMON]
    yield "\n## Common parameters\n"
    yield from (f"- {text}" for text in common)
    for heading, names in HEADINGS.items():
        yield f"\n## {heading}"
        for name, command in everything.items():
            if name.split()[0] in names:
                words = [name, *(usage(x) for x in command.params if not is_option(x))]
                shared = [x for x in command.params if is_option(x) and line(x) in common]
                words += [f"[{x.opts[0]}]" for x in shared]
                yield f"\n**`{' '.join(words)}`** {' '.join(command.help.split())}"
                own = [x for x in described(command) if line(x) not in common]
                yield from (f"- {line(x)}" for x in own)


def leaves(group, path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, f"{path}{name} ")
        else:
            yield path + name, command


def described(command):
    return [parameter for parameter in command.params if parameter.help]


def is_option(parameter):
    return parameter.opts[0].startswith("-")


def usage(parameter):
    if is_option(parameter):
        return parameter.opts[0]
    name = (parameter.metavar or parameter.name.upper()).replace("[", "").replace("]", "")
    return name if parameter.required else f"[{name}]"


def line(parameter):
    text = f"`{usage(parameter)}` {parameter.help}"
    return f"{text} Default: {parameter.default}." if parameter.default else text


PAGES = {"settings.md": settings, "commands.md": commands}


def page(name):
    opening = Path(__file__).with_name(name).read_text(encoding="utf-8").partition(MARK)[0]
    return opening + MARK + "\n".join(PAGES[name]()) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        Path(__file__).with_name(name).write_text(page(name), encoding="utf-8")
