"""What a bird's trials say about its learning and its perception."""

from analysis.behavior.psychometric import PsychometricFit, fit_psychometric, logistic

__all__ = ["PsychometricFit", "fit_psychometric", "logistic"]
