"""Who is calling, and where in the call that is written (Stowell, Morfi & Gill)."""

from oscine.lazy import exports

__getattr__ = exports(
    __name__,
    {
        "CallClassifier": "estimator",
        "CallSettings": "settings",
        "Identifier": "identifier",
        "LMNN": "lmnn",
        "adaptive_dft": "adft",
        "call_features": "features",
        "collect_calls": "call_set",
        "distances": "alignment",
        "estimate_pitch": "pitch",
        "fit_mixed_model": "mixed_model",
        "importance_map": "importance",
        "label_calls": "labelling",
        "load_calls": "loading",
        "lpc_residual": "lpc",
        "lpc_spectrum": "lpc",
        "prepare": "preparation",
        "refine_pitch": "refinement",
        "represent": "representations",
        "study_calls": "study",
        "variance_map": "importance",
        "write_study": "output",
    },
)
