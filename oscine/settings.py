"""Settings that people type: TOML checked against a model, with unknown keys refused."""

import tomllib
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, plain, read_text

MAX_SETTINGS_BYTES = 5_000_000
MAX_PROBLEMS_SHOWN = 5


class Settings(BaseModel):
    """Base of all settings: frozen, finite, and blind to the letter case of keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )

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
            matched[name or key] = value
        return matched

    def changed(self, **changes: Any) -> Self:
        """A copy with some values replaced, checked like any other settings."""
        return parse_settings({**dict(self), **changes}, type(self))


Model = TypeVar("Model", bound=BaseModel)
Chosen = TypeVar("Chosen", bound=Settings)


def parse_settings(
    typed: Mapping[str, Any], model: type[Model], source: PathLike = "Settings"
) -> Model:
    """Check `typed` against `model`. The error names `source` and each wrong key."""
    try:
        return model.model_validate(typed)
    except ValidationError as error:
        problems = list(dict.fromkeys(_describe(problem) for problem in error.errors()))
        raise OscineError(f"{source}: " + "\n  ".join(problems[:MAX_PROBLEMS_SHOWN])) from error


def read_toml(path: PathLike) -> dict[str, Any]:
    text = read_text(path, limit_bytes=MAX_SETTINGS_BYTES)
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise OscineError(f"{path} is nested too deeply to be a settings file.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " Put a path with backslashes in 'single quotes'." if "\\" in text else ""
        raise OscineError(f"{path} is not valid TOML: {error}.{hint}") from error


def load_settings(path: PathLike, model: type[Model]) -> Model:
    return parse_settings(read_toml(path), model, path)


def chosen_settings(model: type[Chosen], file: PathLike | None, **options: Any) -> Chosen:
    """The settings of a TOML file, if there is one, overridden by the options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    return (load_settings(file, model) if file else model()).changed(**given)


def toml_text(document: Mapping[str, Any]) -> str:
    """TOML for a generated settings file."""
    import tomlkit  # Only writers pay for this import.

    return tomlkit.dumps(plain(document))


def _describe(problem: ErrorDetails) -> str:
    # People count the entries of a list from 1.
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    where = "".join(parts).lstrip(".")
    if problem["type"] == "missing":
        return f"'{where}' is required."
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] != "value_error" and not isinstance(problem["input"], Mapping | list):
        message += f", not {problem['input']!r}"
    if not message.endswith((".", "?")):
        message += "."
    return f"{where}: {message}" if where else message
