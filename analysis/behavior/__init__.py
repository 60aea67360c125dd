"""What a bird's trials say about its learning and its perception."""

from typing import TYPE_CHECKING

from analysis.behavior.psychometric import PsychometricFit, fit_psychometric, logistic
from oscine.lazy import exports

if TYPE_CHECKING:
    from analysis.behavior.page import write_behavior
    from analysis.behavior.study import analyse_behavior

__all__ = ["PsychometricFit", "analyse_behavior", "fit_psychometric", "logistic", "write_behavior"]

__getattr__ = exports(__name__, {"analyse_behavior": "study", "write_behavior": "page"})
