"""The part of `experiment.toml` that says what the bird experiences."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from oscine.errors import did_you_mean
from oscine.files.paths import folded
from oscine.settings import Settings
from protocols.keys import ANY_CASE, Rule
from protocols.plan import TrialSettings
from protocols.stages.base import StageSettings
from protocols.stages.kinds import plain_kind, settings_type
from protocols.stages.two_choice import TwoChoiceSettings

EXPERIMENT_VERSION = 1
MAX_STAGES = 200


def _one_or_many(typed: Any) -> Any:
    values = typed if isinstance(typed, list | tuple) else [typed]
    return [str(value) if type(value) is int else value for value in values]


Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_one_or_many)]


class ByAnswer(Rule):
    OPTIONAL = ("centre",)

    left: Names = ()
    """A peck on the left port is the correct answer to these."""
    centre: Names = ()
    """A peck on the centre port is the correct answer to these, among three choices."""
    right: Names = ()
    """A peck on the right port is the correct answer to these."""
    go: Names = ()
    """A peck is the correct answer to these, in go/no-go."""
    nogo: Names = ()
    """Holding back is the correct answer to these, in go/no-go."""
    neither: Names = ()
    """No answer to these is correct. That suits probes, and sounds that are only played."""


class Sides(ByAnswer):
    """This section says which classes call for which answer. Each key takes a class or a list.

    Classes called `left`, `centre`, `right`, `L`, `R`, `go` or `nogo` need no entry.
    """

    unused: Names = ()
    """This bird does not hear these classes. Each class in a table must be here or have a side."""

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        counts = Counter(folded(label) for _, labels in self for label in set(labels))
        for label in (label for label, count in counts.items() if count > 1):
            raise ValueError(f"class '{label}' is named twice. Keep it in one list")
        return self


class StimulusSource(ByAnswer):
    """Each set of sounds is given by answer, as a `folder` of classes, or as a `table`.

    Under an answer's name, such as `left`, give a folder, a pattern, a file, or a list of them.
    Paths are relative to the bird's folder.
    """

    folder: str | None = None
    """This folder has a sub-folder for each class. Without sub-folders, a file's class is its name
    without the closing number. Classes that `[sides]` does not name are left out.
    """
    table: str | None = None
    """This table has a row for each sound, with its `path` relative to the table."""
    class_column: str = "class"
    """This column of the table gives each sound's class."""
    where: dict[str, Names] = Field(default_factory=dict)
    """Only matching rows of the table are kept. Give a value or a list of values for each column,
    as in `{ set = "novel" }`.
    """
    reversal: bool = False
    """This set may hold sounds that call for the other answer in another set."""

    @model_validator(mode="after")
    def _given_one_way(self) -> Self:
        by_answer = any(getattr(self, answer) for answer in ByAnswer.model_fields)
        if by_answer + (self.folder is not None) + (self.table is not None) != 1:
            raise ValueError(
                "give the sounds in one way: 'left' and 'right' (or 'go' and 'nogo'), "
                "or 'folder', or 'table'"
            )
        if self.where and self.table is None:
            raise ValueError("'where' picks rows of a table, so it needs 'table'")
        return self


def _stage_settings(typed: Any) -> Any:
    if not isinstance(typed, Mapping):
        return typed
    key = next((key for key in typed if key.strip().lower() == "kind"), None)
    if key is None or not isinstance(typed[key], str):
        raise ValueError("'kind' is required, such as kind = \"two_choice\"")
    kind = plain_kind(typed[key])
    return settings_type(kind).model_validate({**typed, key: kind})


AnyStage = Annotated[SerializeAsAny[StageSettings], BeforeValidator(_stage_settings)]


class Experiment(Settings):
    bird: str = ""
    """The bird has this name in records and alerts. By default, it has its folder's name."""
    cohort: str = ""
    """This label for the bird's group is recorded with each trial."""
    seed: int = Field(0, ge=0)
    """It fixes the random choices of a new study. It is mixed with the bird's name, so birds with
    the same file get different trials.
    """
    rest: bool = False
    """The bird gets only light and free food for now, and the study keeps its place."""
    start_at: str | None = None
    """The bird begins with the stage of this name, or else with the first. Changing it later moves
    the bird to that stage.
    """
    moves: int = Field(0, ge=0)
    """Add 1 to this to make the bird begin the stage `start_at` once more."""
    when_finished: Annotated[Literal["maintain", "rest"], ANY_CASE] = "maintain"
    """After the last stage, the bird either goes on earning food on that stage's familiar or easy
    trials, or rests with free food. The lab is told in both cases.
    """
    trial: TrialSettings = TrialSettings()
    sides: Sides = Sides()
    stimuli: dict[str, StimulusSource] = Field(default_factory=dict)
    stage: tuple[AnyStage, ...] = (TwoChoiceSettings(kind="two_choice"),)
    """The bird goes through these stages in order. There can be up to 200. With none listed, there
    is one endless `two_choice` stage.
    """

    @model_validator(mode="after")
    def _stages_have_names(self) -> Self:
        names = self.stage_names
        if not 1 <= len(names) <= MAX_STAGES:
            raise ValueError(f"an experiment has 1 to {MAX_STAGES} stages, not {len(names)}")
        for name in (name for name, count in Counter(names).items() if count > 1):
            raise ValueError(f"two stages are called '{name}'. Give each its own 'name'")
        if self.start_at is not None and self.start_at not in names:
            hint = did_you_mean(self.start_at, names) or f" The stages are {', '.join(names)}."
            raise ValueError(f"start_at: there is no stage '{self.start_at}'.{hint}")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_moves(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A design that never uses the key keeps its fingerprint."""
        return {key: value for key, value in dump(self).items() if value or key != "moves"}

    @property
    def stage_names(self) -> list[str]:
        return [stage.name for stage in self.stage]
