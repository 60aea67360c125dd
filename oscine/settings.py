"""Settings that people type: TOML checked against a model, with unknown keys refused.

A file may have at most 5 MB. Its keys may be in any letter case. A path with backslashes needs
'single quotes'.
"""

import inspect
import re
import textwrap
import tomllib
from collections.abc import Collection, Mapping
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from oscine.errors import OscineError, did_you_mean, is_huge
from oscine.files import PathLike, plain, read_text, readable

MAX_SETTINGS_BYTES = 5_000_000
MAX_PROBLEMS_SHOWN = 5
_MOST_DOTS_AND_BRACKETS = 100_000
_DEEP_KEY = re.compile(r"(?:\.[^.,=\n]*+){16}")
_TEXT_OR_COMMENT = re.compile(
    r'"""(?:\\.|[^"\\]|"(?!""))*+"{0,5}|"(?:\\.|[^"\\\n])*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*",
    re.S,
)


class Settings(BaseModel):
    """Base of all settings: frozen, finite, and blind to the letter case of keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _refusal(error, type(self).__name__) from error

    # Or pydantic would call it for nested settings too, and lose the place of a mistake.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, typed: Any) -> Any:
        if not isinstance(typed, Mapping):
            return typed
        known = {
            (field.alias or name).lower(): field.alias or name
            for name, field in cls.model_fields.items()
        }
        matched = {}
        for key, value in typed.items():
            name = key if key in cls.model_fields else known.get(str(key).strip().lower())
            if name is None and cls.model_config.get("extra") == "forbid":
                raise ValueError(f"unknown setting '{key}'.{did_you_mean(str(key), known)}")
            if name in matched:
                raise ValueError(f"'{name}' is given twice")
            # NumPy's own seeds have 128 bits, and a box's experiment may have run with one.
            is_box_seed = name == "seed" and not issubclass(cls, JobSettings)
            if is_huge(value, bits=128 if is_box_seed else 63):
                raise ValueError(f"'{name or key}' is far too large. Give a smaller number")
            matched[name or key] = value
        return matched

    @classmethod
    def of(cls, given: Any) -> Self:
        """What a script gave as settings: these settings, a dict of them, or None for defaults."""
        if isinstance(given, cls):
            return given
        if not (given is None or isinstance(given, Mapping)):
            kind = type(given).__name__
            raise OscineError(f"Give `settings` as {cls.__name__} or a dict, not as a {kind}.")
        return parse_settings(given or {}, cls)

    def changed(self, **changes: Any) -> Self:
        """A copy with some values replaced, checked like any other settings."""
        given = {name: value for name, value in self if name in self.model_fields_set}
        return parse_settings(given | changes, type(self))


class JobSettings(Settings):
    """Settings whose help is the docstring under each, both in `help` and for a command's option.

    Python finds those by reading the source, which a box has no time for when it starts.
    """

    model_config = ConfigDict(use_attribute_docstrings=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        """Add the settings to the class's docstring, before its examples."""
        super().__pydantic_init_subclass__(**keywords)
        entries = [
            f"{name}{'' if field.is_required() else f' : default {field.default!r}'}\n"
            + textwrap.indent(field.description, "    ")
            for name, field in cls.model_fields.items()
            if field.description
        ]
        if cls.__doc__ and entries:
            start, *examples = inspect.cleandoc(cls.__doc__).partition("\n\nExamples\n")
            cls.__doc__ = "\n".join([start, "\nParameters\n----------", *entries]) + "".join(
                examples
            )


Model = TypeVar("Model", bound=BaseModel)
Chosen = TypeVar("Chosen", bound=Settings)


def parse_settings(
    typed: Mapping[str, Any], model: type[Model], source: PathLike = "Settings"
) -> Model:
    """Check `typed` against `model`. The error names `source` and each wrong key."""
    try:
        return model.model_validate(typed)
    except ValidationError as error:
        raise _refusal(error, source) from error


def read_toml(path: PathLike) -> dict[str, Any]:
    return parse_toml(read_text(path, limit_bytes=MAX_SETTINGS_BYTES), path)


def parse_toml(text: str, path: PathLike) -> dict[str, Any]:
    # tomllib's time and memory grow with the square of a key's parts, and by 1 kB for each table.
    bare = _TEXT_OR_COMMENT.sub("", text)
    if _DEEP_KEY.search(bare) or sum(map(bare.count, ".[{")) > _MOST_DOTS_AND_BRACKETS:
        raise OscineError(
            f"{path} is nested too deeply, or has too many keys, to be a settings file. Check "
            "that it is the right file."
        )
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise OscineError(f"{path} is nested too deeply to be a settings file.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " Put a path with backslashes in 'single quotes'." if "\\" in text else ""
        hint += " Retype the non-breaking spaces that were pasted in." * ("\u00a0" in bare)
        raise OscineError(f"{path} is not valid TOML: {error}.{hint}") from error
    except ValueError as error:  # Python converts no more digits than that.
        raise OscineError(f"{path} holds a number of thousands of digits. Mend it.") from error


def load_settings(path: PathLike, model: type[Model]) -> Model:
    return parse_settings(read_toml(path), model, path)


def merged_settings(model: type[Chosen], file: PathLike | None, given: Mapping[str, Any]) -> Chosen:
    """The defaults, overridden by a TOML file if there is one, and then by the `given` values.

    They are checked together. A nested setting is given as "segment.clip_s".
    """
    try:
        return model.model_validate(_merged(model, read_toml(file) if file else {}, given))
    except ValidationError as error:
        raise _refusal(error, file or "Settings", given) from error


def _merged(model: type[Settings], typed: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
    spelling = {key.strip().lower(): key for key in typed}
    merged = dict(typed)
    for name, field in model.model_fields.items():
        key = spelling.get(name, name)
        inner = {p.partition(".")[2]: v for p, v in given.items() if p.startswith(f"{name}.")}
        default, table = field.default, typed.get(key, {})
        if name in given:
            merged[key] = given[name]
        elif isinstance(default, Settings) and isinstance(table, Mapping) and (inner or table):
            kept = default.model_fields_set - {each.strip().lower() for each in table}
            start = {each: getattr(default, each) for each in kept}
            merged[key] = _merged(type(default), {**start, **table}, inner)
    return merged


def toml_text(document: Mapping[str, Any]) -> str:
    """TOML for a generated settings file."""
    import tomlkit  # Only writers pay for this import.

    return tomlkit.dumps(plain(document))


def _refusal(error: ValidationError, source: PathLike, given: Collection[str] = ()) -> OscineError:
    """A mistake in a value that was `given` names the argument, and does not blame `source`."""
    of_given, of_source = [], []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"])) + "."
        if path := next((path for path in given if place.startswith(f"{path}.")), None):
            of_given.append(_describe({**problem, "loc": (f"`{path.rpartition('.')[2]}`",)}))
        else:
            of_source.append(_describe(problem))
    problems = "\n  ".join(list(dict.fromkeys(of_given or of_source))[:MAX_PROBLEMS_SHOWN])
    return OscineError(problems if of_given else f"{source}: {problems}")


def _describe(problem: ErrorDetails) -> str:
    # People count the entries of a list from 1.
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    where = "".join(parts).lstrip(".")
    if problem["type"] == "missing":
        return f"'{where}' is required."
    if problem["type"] == "string_unicode":
        return f"{where}: the name {readable(problem['input'])!r} is not in UTF-8. Rename it."
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] != "value_error" and not isinstance(problem["input"], Mapping | list):
        message += f", not {problem['input']!r}"
    if not message.endswith((".", "?")):
        message += "."
    return f"{where}: {message}" if where else message
