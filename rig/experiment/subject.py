"""The `[subject]` section: who the bird is. Nothing in it bears on a trial."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict

from oscine.settings import Settings

_SEXES = {"female": "F", "male": "M", "unknown": "U", "?": "U", "other": "O", "♀": "F", "♂": "M"}


def sex_letter(typed: Any) -> str:
    letter = _SEXES.get(word := str(typed).strip().lower(), word.upper())
    if letter not in _SEXES.values():
        raise ValueError(f"{typed!r} is no sex. Write F, M, U (unknown) or O (other)")
    return letter


def _no_number(typed: Any) -> Any:
    """Pydantic would take a number for seconds since 1970."""
    if isinstance(typed, int | float) or str(typed).isdigit():
        raise ValueError(f"{typed!r} is no date. Write one as 2024-05-01")
    return typed


class Subject(Settings):
    """This section says who the bird is. It has no effect on trials, and takes any further keys."""

    model_config = ConfigDict(extra="allow")

    species: str | None = None
    """Give the Latin name, such as `"Sturnus vulgaris"`."""
    sex: Annotated[Literal["F", "M", "U", "O"], BeforeValidator(sex_letter)] | None = None
    """U stands for unknown and O for other. `"female"` and `"male"` also work."""
    hatched: Annotated[date, BeforeValidator(_no_number)] | None = None
    """The bird hatched on this date, such as `2024-05-01`."""
