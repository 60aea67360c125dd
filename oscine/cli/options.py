"""A command's options: those that many commands share, and those made from its settings."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from functools import reduce, wraps
from operator import or_
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

from cyclopts import Parameter

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

Command = Callable[..., int | None]

Input = Annotated[Path, Parameter(name="INPUT")]
Overwrite = Annotated[bool, Parameter(help="Replace what this command wrote earlier.")]
Json = Annotated[bool, Parameter(help="Print the result as one JSON document.")]
Channel = Annotated[
    int, Parameter(help="Which channel to use if a file has several, counted from 0.")
]
SettingsFile = Annotated[Path | None, Parameter(help="A TOML file of further settings.")]


def options_from_settings(
    flags: Mapping[str, str] = {}, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Make options for each of a command's parameters whose type is a `Settings` class.

    Each setting becomes an option, with its help and default. One that is true by default
    becomes `--no-NAME`, and its help gets "Do not" in front. The parameter `settings` also gets
    `--settings FILE`, which the options override. The command is called with the settings.

    Parameters
    ----------
    flags
        Other names, as {"paper": "--skip-paper"}. A nested setting has an option only if it is
        named here, as {"segment.clip_s": "--clip-s"}.
    without
        Settings that only a file can change.
    """
    from oscine.settings import Settings, merged_settings  # Not every command needs pydantic.

    def is_settings(kind: Any) -> bool:
        return get_origin(kind) is None and inspect.isclass(kind) and issubclass(kind, Settings)

    def fields_of(model: Any, prefix: str = "") -> Iterator[tuple[str, "FieldInfo"]]:
        for name, field in (type(model) if prefix else model).model_fields.items():
            if prefix:  # The default is that of the nested settings, not of their class.
                field = copy(field)
                field.default = getattr(model, name)
            if isinstance(field.default, Settings):
                yield from fields_of(field.default, f"{prefix}{name}.")
            elif prefix + name in flags or not (prefix or name in without):
                yield prefix + name, field

    def decorate(command: Command) -> Command:
        parameters: list[inspect.Parameter] = []
        options: dict[str, tuple[Any, dict[str, FieldInfo]]] = {}
        for name, parameter in inspect.signature(command).parameters.items():
            if not is_settings(parameter.annotation):
                parameters.append(parameter)
                continue
            fields = dict(fields_of(parameter.annotation))
            options[name] = parameter.annotation, fields
            parameters += [_option(path, field, flags.get(path)) for path, field in fields.items()]
            if name == "settings":
                parameters.append(parameter.replace(annotation=SettingsFile, default=None))

        @wraps(command)
        def run(*arguments: Any, **typed: Any) -> int | None:
            chosen = {}
            for name, (model, fields) in options.items():
                given = {}  # cyclopts passes only the options that were typed.
                for path, field in fields.items():
                    if (value := typed.pop(path.rpartition(".")[2], None)) is not None:
                        given[path] = not value if field.default is True else value
                chosen[name] = merged_settings(model, typed.pop(name, None), given)
            return command(*arguments, **typed, **chosen)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _option(path: str, field: "FieldInfo", flag: str | None) -> inspect.Parameter:
    name, kind = path.rpartition(".")[2], field.annotation
    default = inspect.Parameter.empty if field.is_required() else field.default
    text = " ".join((field.description or "").split())
    if default is True:
        flag, default = flag or f"--no-{name.replace('_', '-')}", False
        text = f"Do not {text[:1].lower()}{text[1:]}" if text else ""
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    # The settings check their own limits, in plainer words than cyclopts would.
    kinds = [get_args(each)[0] if get_origin(each) is Annotated else each for each in kinds]
    kind = reduce(or_, kinds)
    is_list = any(get_origin(each) is list or ... in get_args(each) for each in kinds)
    shown = " ".join(map(str, default)) if isinstance(default, tuple | list) else None
    option = Parameter(name=flag, help=text, consume_multiple=is_list or None, show_default=shown)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
