"""Sound textures: measuring, synthesis, singer identity and stimuli. See docs/textures.md."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from analysis.texture.batch import load_textures, measure_corpus
    from analysis.texture.components import THESIS_SETS
    from analysis.texture.convergence import Convergence, convergence_curves
    from analysis.texture.features import feature_matrix
    from analysis.texture.singers.classifier import TextureClassifier
    from analysis.texture.singers.settings import SingerSettings
    from analysis.texture.singers.study import study_singers
    from analysis.texture.statistics import Texture, measure
    from analysis.texture.stimuli.sets import make_stimuli
    from analysis.texture.stimuli.settings import StimulusSettings
    from analysis.texture.synthesis.api import NotConverged, Synthesis, synthesize
    from analysis.texture.synthesis.batch import synthesize_corpus

__all__ = [
    "THESIS_SETS",
    "Convergence",
    "NotConverged",
    "SingerSettings",
    "StimulusSettings",
    "Synthesis",
    "Texture",
    "TextureClassifier",
    "convergence_curves",
    "feature_matrix",
    "load_textures",
    "make_stimuli",
    "measure",
    "measure_corpus",
    "study_singers",
    "synthesize",
    "synthesize_corpus",
]
__getattr__ = exports(
    __name__,
    {"THESIS_SETS": "components", "feature_matrix": "features", "make_stimuli": "stimuli.sets"}
    | {"TextureClassifier": "singers.classifier", "study_singers": "singers.study"}
    | dict.fromkeys(["load_textures", "measure_corpus"], "batch")
    | {"SingerSettings": "singers.settings", "StimulusSettings": "stimuli.settings"}
    | {"synthesize_corpus": "synthesis.batch"}
    | dict.fromkeys(["Convergence", "convergence_curves"], "convergence")
    | dict.fromkeys(["Texture", "measure"], "statistics")
    | dict.fromkeys(["NotConverged", "Synthesis", "synthesize"], "synthesis.api"),
)
