"""The sections of the report on a study of calls."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from analysis.band import Band
from analysis.identity.validation import Score
from analysis.recognition import evidence
from oscine.results import Plot
from oscine.results.report import Html, Section, links, paragraph, table, terms, warning

if TYPE_CHECKING:
    from analysis.identity.measured import Measured
    from analysis.identity.paper.comparison import Comparison

Columns = Mapping[str, Iterable[Any]]

TERMS = {
    **evidence.TERMS,
    "Accuracy": "The share of all scored calls that were named rightly.",
    "Majority class": "The accuracy of always naming the bird with the most calls.",
    "Other groups": "A bird's calls of one day or recording are held out together.",
    "Leave one out": "One call is held out at a time. Its neighbours from the same recording stay "
    "in training, which flatters the result.",
    "Single group": "Birds with only one day or recording, which can only be left out one by one.",
    "Default method": "Oscine's own classifier, which the finding and the identifier rest on.",
    "Identifier": "The saved classifier that names new calls, or calls a stranger 'unknown'.",
}
_PAPER_TERMS = {
    "The paper": "Stowell, Morfi & Gill, 'Individual identity in songbirds'. Figures 1 to 5 are "
    "its figures, made from your calls. Its method names a call after its nearest neighbours, "
    "the calls with the most similar spectrograms.",
    "LPC": "Linear predictive coding, which splits a sound into a filter (its broad spectrum, "
    "like the vocal tract's) and a residual (what is left, like the voice's source).",
    "Adaptive DFT (aDFT)": "A spectrogram whose discrete Fourier transform follows the pitch, so "
    "that moving harmonics stay sharp. The refined one first improves the pitch curve.",
    "Euclidean, Manhattan": "Two distances between spectrograms: the root of the summed squared "
    "differences of their pixels, and the sum of the absolute differences.",
    "Magnitude, log": "The scale of the pixels. On a log scale, faint parts count for more.",
    "t-SNE": "A map that puts similar calls close together. It is a picture, and no test.",
    "LMNN": "Large-margin nearest neighbour learning, which weights pixels so that each call "
    "comes close to calls of its own bird.",
    "Source, transform, scale, metric": "The four choices that are compared: sound or residual, "
    "spectrogram or aDFT, magnitude or log, and Euclidean or Manhattan. An x between two is their "
    "interaction: whether the effect of one depends on the other.",
    "Log odds": "The logarithm of right answers over wrong ones. An effect of 0 is no difference.",
    "df": "Degrees of freedom: the number of effects that a test covers.",
}

_ABOUT_MAPS = (
    "These maps are fitted to all calls without shifts, so they describe this set, and can "
    "show its rooms as well as its birds."
)


def sections(study: "Measured", plots: Mapping[str, Plot]) -> list[Section]:
    shown = {name: plot.html() for name, plot in plots.items() if name != "controls"}
    found = [_result(study, shown["confusion"]), study.evidence.section("calls"), _checks(study)]
    if study.own:
        found.insert(2, study.own.section(study.evidence))
    if (paper := study.comparison) is not None:
        maps = [paragraph(_ABOUT_MAPS), shown["importance"], shown["variance"]]
        compared = [shown["tsne"], shown["accuracies"], *_accuracy_tables(paper)]
        found += [
            Section("Representations", [shown["residual"], shown["adaptive_dft"]]),
            Section("The paper's comparison", compared),
            _mixed_models(paper),
            Section("Where identity lies", maps),
            Section("The paper's terms", [terms(_PAPER_TERMS)]),
        ]
    return found


def scores_table(scores: Mapping[str, Score], caption: str) -> Html:
    results = scores.values()
    columns: Columns = {
        "": list(scores),
        "Accuracy": [result.plain.cell for result in results],
        "Balanced accuracy": [result.balanced.cell for result in results],
        "Majority class": [f"{result.majority_rate:.0%}" for result in results],
        "Calls": [result.calls for result in results],
        "Individuals": [result.individuals for result in results],
    }
    return table(columns, caption)


def _result(study: "Measured", confusion: Html) -> Section:
    calls = study.calls
    how = "One call is held out at a time."
    if len(study.validations) > 1:
        how = (
            f"Calls are grouped by {calls.origin.grouping}. One individual's group is held out at "
            "a time, and named from the other groups. Leaving out single calls instead "
            "lets a classifier match the recording."
        )
    return Section(
        "Who is calling",
        [
            paragraph(
                f"{len(calls.calls)} calls of {len(set(calls.individuals))} individuals, heard "
                f"from {Band(*calls.settings.band_hz(calls.rate))}. {how}"
            ),
            scores_table(study.scores, "The default method, with 95% intervals in brackets."),
            confusion,
            links("Check where each call was cut before using the scores:", ["cuts.html"]),
        ],
    )


def _checks(study: "Measured") -> Section:
    shuffled = {f"shuffle {number}": result for number, result in enumerate(study.shuffled, 1)}
    shuffled |= {f"your features, shuffle {n}": s for n, s in enumerate(study.own_shuffled, 1)}
    caption = (
        "Names dealt at random among whole groups (or calls, without groups). "
        "Balanced accuracy should be near one in the number of individuals."
    )
    identifier = (
        f"In its own trials ({study.label}), the saved identifier "
        f"{study.identifier.calibration.describe()}. Each bird in turn played the stranger. "
        "The threshold was set on these same trials."
    )
    parts = [paragraph(identifier), scores_table(shuffled, caption)]
    return Section("Strangers and shuffled names", parts)


def _accuracy_tables(comparison: "Comparison") -> Iterator[Html]:
    for validation, by_distance in comparison.accuracies().items():
        columns = {name: [each.cell for each in row.values()] for name, row in by_distance.items()}
        representations = list(next(iter(by_distance.values())))
        yield table({"": representations, **columns}, f"Accuracy: {validation}.")


def _mixed_models(comparison: "Comparison") -> Section:
    parts = [
        paragraph(
            "Right or wrong, by a logit model with a random intercept for each call. Effects are "
            "log odds against the sound, the spectrogram, magnitudes and Euclidean distance, "
            "averaged over the other factors. Intervals and p take each bird as one unit, so an "
            "effect counts only if the birds agree on it. The paper's test takes every answer as "
            "independent, and often finds differences where there are none."
        )
    ]
    for validation, model in comparison.models.items():
        if isinstance(model, str):
            parts.append(warning(f"{validation.capitalize()}: {model}"))
            continue
        effects: Columns = {
            "Effect": model.names,
            "Log odds": [f"{value:.2f}" for value in model.estimates],
            "95% interval": list(map("{:.2f} to {:.2f}".format, model.low, model.high)),
        }
        tests: Columns = {
            "Term": [term.name for term in model.terms],
            "df": [term.degrees for term in model.terms],
            "p": [evidence.p_text(term.p_value) for term in model.terms],
            "The paper's p": [evidence.p_text(term.paper_p_value) for term in model.terms],
        }
        parts += [
            table(effects, f"Effects: {validation}."),
            table(tests, f"Tests: {validation}."),
        ]
    return Section("Mixed model", parts)
