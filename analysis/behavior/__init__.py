"""What a bird's trials say about its learning and its perception."""

from oscine.lazy import exports

__getattr__ = exports(
    __name__,
    {
        "PsychometricFit": "psychometric",
        "analyse_behavior": "study",
        "fit_psychometric": "psychometric",
        "logistic": "psychometric",
        "write_behavior": "page",
    },
)
