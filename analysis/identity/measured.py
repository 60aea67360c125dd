"""The numbers of a study of calls, from which its plots and page are made."""

from typing import TYPE_CHECKING

from analysis.identity.arrays import Indices, Mask, Names
from analysis.identity.calls.call_set import CallSet
from analysis.identity.classifier.identifier import Identifier
from analysis.identity.settings import StudySettings
from analysis.identity.validation import (
    OTHER_GROUPS,
    Score,
    Validation,
    confusion_matrix,
)
from analysis.recognition.evidence import Evidence
from analysis.recognition.own import OwnResult
from oscine.results import Result

if TYPE_CHECKING:
    from analysis.identity.paper.comparison import Comparison

WITHIN_RECORDING = "within-recording only"


class Measured(Result):
    settings: StudySettings
    calls: CallSet
    validations: list[Validation]
    predictions: dict[str, Names]
    scores: dict[str, Score]
    shuffled: list[Score]
    evidence: Evidence
    own: OwnResult | None
    own_shuffled: list[Score]
    identifier: Identifier
    comparison: "Comparison | None"

    @property
    def chosen(self) -> Validation:
        return self.validations[0]

    @property
    def predicted(self) -> Names:
        return self.predictions[self.chosen.name]

    @property
    def label(self) -> str:
        """What the chosen validation shows."""
        return OTHER_GROUPS if self.chosen.name == OTHER_GROUPS else WITHIN_RECORDING

    @property
    def single_group(self) -> Mask:
        """The calls that could be tested only against their own group, where others could not."""
        return self.validations[-1].scored & ~self.chosen.scored

    @property
    def confusion(self) -> Indices:
        """Counts of scored calls as (true, predicted), with the individuals in sorted order."""
        return confusion_matrix(self.calls.individuals, self.predicted, self.chosen.scored)
