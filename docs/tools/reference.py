"""The Sphinx extension that fills in the reference from the code, so nothing is described twice.

A page asks with a line of its own:

| Line | Becomes |
|---|---|
| `::: commands rig` | Each command under `oscine rig`, with its options |
| `::: settings MODULE:CLASS` | A table for each section of that settings file |
| `::: stages` | A table for each kind of `[[stage]]` |
| `::: names MODULE [NAME...]` | Those names, or else each public name of a package |
| `::: about MODULE` | The module's docstring, as Markdown. It holds a method or a format. |

A setting or an option with no description is a warning, which fails the build.
"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin

import docstring_parser
from cyclopts import App
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.util import logging

from oscine.cli import app
from protocols.stages.base import StageSettings
from protocols.stages.kinds import BUILT_IN, settings_type

log = logging.getLogger(__name__)


def setup(sphinx: Sphinx) -> None:
    sphinx.connect("source-read", _fill_in)


def _fill_in(sphinx: Sphinx, page: str, source: list[str]) -> None:
    makers = {maker.__name__: maker for maker in (commands, settings, stages, names, about)}
    source[0] = re.sub(
        r"^::: (\w+)(.*)$",
        lambda line: "\n\n".join(makers[line[1]](*line[2].split())),
        source[0],
        flags=re.MULTILINE,
    )


def commands(name: str) -> Iterator[str]:
    yield from _command(app[name], ["oscine", name])


def _command(command: App, words: list[str]) -> Iterator[str]:
    below = [name for name in command if not name.startswith("-")]
    if command.default_command:
        arguments = [
            each for each in command.assemble_argument_collection(parse_docstring=True) if each.show
        ]
        summary = inspect.cleandoc(command.default_command.__doc__ or command.help)
        yield f"## {' '.join(words)}"
        yield summary.partition("\nParameters\n---")[0]
        yield _table(["Argument", "Default", "Meaning"], (_option(a, words) for a in arguments))
    for name in below:
        yield from _command(command[name], [*words, name])


def _option(argument: Any, words: list[str]) -> list[str]:
    field = argument.field_info
    name = argument.name if field.kind is field.KEYWORD_ONLY else argument.name.lstrip("-").upper()
    default = "required" if argument.required else _default(field.default)
    meaning = _described(argument.parameter.help, f"{' '.join(words)} {name}")
    return [
        f"`{name}`",
        "" if field.default is False else default,
        meaning + _choices(argument.hint),
    ]


def settings(model: str) -> Iterator[str]:
    yield from _sections(resolve_name(model), "", {StageSettings: "[[stage]]"})


def stages() -> Iterator[str]:
    shown: dict[type, str] = {}
    yield "### Every stage"
    yield from _sections(StageSettings, "stage", shown)
    for kind in BUILT_IN:
        model = settings_type(kind)
        # Keys are listed under the first kind that has them.
        parent = next(each for each in model.__mro__ if each in shown)
        yield f"### {kind}"
        yield inspect.cleandoc(BUILT_IN[kind].__doc__ or "").partition("\nExamples\n---")[0]
        if parent is not StageSettings:
            yield f"It takes the keys of `{shown[parent]}`."
        yield from _sections(model, "stage", shown, parent)
        if model is not parent:
            shown[model] = kind


def _sections(
    model: type[BaseModel], path: str, shown: dict[type, str], parent: type[BaseModel] = BaseModel
) -> Iterator[str]:
    """The keys of `model` that `parent` lacks, and then each section that is not yet `shown`."""
    shown.setdefault(model, f"[{path}]")
    inherited = {} if parent is BaseModel else parent.model_fields
    rows, sections = [], []
    for name, field in model.model_fields.items():
        if name in inherited and repr(inherited[name].default) == repr(field.default):
            continue
        key, meaning = field.alias or name, _help_of(model, name)
        if inner := _model_in(field.annotation):
            named = ".NAME" if get_origin(field.annotation) is dict else ""
            place = f"{path}.{key}{named}".lstrip(".")
            if inner not in shown:
                shown[inner] = f"[{place}]"
                sections.append((inner, place))
            meaning = f"{meaning} See `{shown[inner]}`."
        meaning = _described(meaning, f"{model.__module__}.{model.__name__}.{name}")
        rows.append([f"`{key}`", _field_default(field), meaning + _choices(field.annotation)])
    if rows:
        yield _table(["Key", "Default", "Meaning"], rows)
    for inner, place in sections:
        yield f"{'####' if place.startswith('stage.') else '###'} `[{place}]`"
        yield re.split(r"\n(?:Parameters|Examples)\n---", inspect.cleandoc(inner.__doc__ or ""))[0]
        yield from _sections(inner, place, shown)


def _model_in(kind: Any) -> type[BaseModel] | None:
    if get_origin(kind) is None and inspect.isclass(kind) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_model_in, get_args(kind))), None)


def _help_of(model: type[BaseModel], name: str) -> str:
    """The docstring under the field, or else its entry among the class's Parameters."""
    for owner in model.__mro__[: model.__mro__.index(BaseModel)]:
        typed = ModuleAnalyzer.for_module(owner.__module__).find_attr_docs()
        if (owner.__name__, name) in typed:
            return " ".join(typed[owner.__name__, name])
        for entry in docstring_parser.parse(owner.__doc__ or "").params:
            if name in entry.arg_name.split(", ") and not entry.description.startswith("As in "):
                return entry.description
    return ""


def _described(text: str | None, what: str) -> str:
    if not text:
        log.warning("%s has no description.", what)
    return text or ""


def _field_default(field: FieldInfo) -> str:
    return "required" if field.is_required() else _default(field.default)


def _default(value: Any) -> str:
    if isinstance(value, Enum):
        value = value.value
    plain = isinstance(value, str | Path | int | float | tuple | list) and value not in ("", (), [])
    if not plain or (isinstance(value, tuple) and isinstance(value[0], BaseModel)):
        return ""
    return f"`{json.dumps(value, default=str)}`"


def _choices(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f" The choices are {', '.join(f'`{each}`' for each in get_args(kind))}."
    return next(filter(None, map(_choices, get_args(kind))), "")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])


def names(package: str, *chosen: str) -> Iterator[str]:
    module = import_module(package)
    for name in chosen or module.__all__:
        value = getattr(module, name)
        if isinstance(value, dict):
            yield f"`{package}.{name}` has the keys {', '.join(f'`{key}`' for key in value)}."
        elif not inspect.ismodule(value):
            kind = "class" if inspect.isclass(value) else "function" if callable(value) else "data"
            # A class of settings lists its fields in its own docstring.
            members = "   :members:\n" if kind == "class" and not _model_in(value) else ""
            yield f"```{{eval-rst}}\n.. auto{kind}:: {package}.{name}\n{members}```"


def about(module: str) -> Iterator[str]:
    yield _described(inspect.cleandoc(import_module(module).__doc__ or ""), module)
