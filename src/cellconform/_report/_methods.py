"""A methods paragraph that says what this result's options did."""

import re
from collections.abc import Iterator

from .._results import Result, keys
from ..classifiers import CLASSIFIERS, classifier_class
from ..ontology import GUESSED

_REFERENCES = {
    "vovk": "Vovk V, Gammerman A, Shafer G. Algorithmic Learning in a Random World. Springer (2005).",
    "corbetta": "Corbetta D, Finos L, Geistlinger L, Risso D. Conformal inference for cell type annotation with "
    "graph-structured constraints. arXiv:2410.23786 (2024).",
    "harmony": "Korsunsky I, Millard N, Fan J, et al. Fast, sensitive and accurate integration of single-cell data "
    "with Harmony. Nature Methods 16, 1289-1296 (2019).",
    "diehl": "Diehl AD, et al. The Cell Ontology 2016: enhanced content, modularization, and ontology "
    "interoperability. Journal of Biomedical Semantics 7, 44 (2016).",
    "podkopaev": "Podkopaev A, Ramdas A. Distribution-free uncertainty quantification for classification under label "
    "shift. Uncertainty in Artificial Intelligence, PMLR 161, 844-853 (2021).",
    "rajabi": "Rajabi, Kosecka, Bajcsy. Confidence estimation in stem cell classification.",
    "angelopoulos": "Angelopoulos AN, Bates S, Fannjiang C, Jordan MI, Zrnic T. Prediction-powered inference. "
    "Science 382, 669-674 (2023).",
}
_SHAPES = {
    "ontology": "Each set grew from the top label to {limit}.",
    "climb": "Sets grew from the most probable label through its ancestors in the hierarchy [@corbetta].",
    "step": "Sets held the labels within a calibrated number of steps up the hierarchy [@corbetta].",
    "rank": "Sets held the labels under the common ancestor of the most probable ones [@corbetta].",
    "flat": "Each label was scored on its own, without regard to the hierarchy.",
    "aps": "Labels entered a set in order of probability, up to a calibrated total.",
}
_COVERAGES = {"marginal": "over all cells", "classwise": "within each type", "donor": "for a new donor"}
_SHIFTS = {
    "auto": "A heuristic guard was allowed to enlarge the sets where the query differed from the calibration cells.",
    "resample": "Calibration cells were resampled to the query's {source} proportions [@corbetta].",
    "weighted": "Calibration cells were weighted to the query's {source} proportions [@podkopaev].",
    "none": "No correction was made for differences between the query and the calibration cells.",
}


def methods(result: Result, *, sampled: bool) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites by number."""
    text = " ".join([*_classification(result), *_sets(result), *_composition(sampled)])
    cited = list(dict.fromkeys(re.findall(rf"\[@({'|'.join(_REFERENCES)})\]", text)))
    for number, name in enumerate(cited, 1):
        text = text.replace(f"[@{name}]", f"[{number}]")
    return text, [_REFERENCES[name] for name in cited]


def _classification(result: Result) -> Iterator[str]:
    params = result.params
    version = result.package_version
    yield f"We annotated {len(result.obs):,} cells with {len(result.labels)} labels using cellconform {version}."
    if "classifier" not in params:
        yield "Label probabilities came from an external classifier."
        return
    name = params["classifier"]
    classifier = classifier_class(name).description if name in CLASSIFIERS else f"the classifier {name}"
    diagnostics = result.diagnostics
    features = (
        f"the embedding {params['use_rep']}" if params.get("use_rep") else "genes or features shared with the query"
    )
    used = f" ({diagnostics['genes_used']:,} used)" if "genes_used" in diagnostics else ""
    yield f"Label probabilities came from {classifier}, trained on the reference with {features}{used}."
    if params.get("balance"):
        yield "Training cells were down-sampled to balance the types."
    if diagnostics.get("harmony"):
        yield f"Reference batches ({params['batch_key']}) were integrated with Harmony [@harmony]."
    if diagnostics.get("depth_matched"):
        yield "The reference's counts were thinned to the query's depth before training."
    if diagnostics.get("batch_corrected"):
        yield "The query's batch effect was estimated and removed, with the reference held fixed."
        if "cohorts" in diagnostics:
            yield "Each cell's probabilities were then blended with those of its neighbours in the query."
    if (pinned := result.marked(keys.PINNED)).any():
        yield f"{pinned.sum():,} query cells were labelled by review, joined the training cells and kept their labels."


def _sets(result: Result) -> Iterator[str]:
    options, source = result.options, result.hierarchy.source
    cells = "labelled cells of the query" if result.calibration.from_query else "held-out labelled cells"
    target = f"a target coverage of {100 * (1 - options.alpha):g}%"
    if options.loss is not None:
        target = f"a target mean loss of {options.alpha:g}"
    kind = "cross-validated" if result.calibration.cross_validated else "split"
    yield (
        f"Each cell received a set of labels by {kind} conformal prediction [@vovk], calibrated on "
        f"{result.diagnostics['n_calibration']:,} {cells} to {target} {_COVERAGES[options.coverage]}."
    )
    n_terms = options.term_limit(result.hierarchy)
    limit = f"the labels under at most {n_terms} terms of the hierarchy" if n_terms else "the next most probable ones"
    yield _SHAPES.get(str(options.method), "Labels were scored by a custom function.").format(limit=limit)
    if source.startswith("Cell Ontology"):
        yield f"Sets were named with the {source} [@diehl]."
        if n_guessed := sum(how in GUESSED for how in result.hierarchy.term_table["matched_by"]):
            yield f"The terms of {n_guessed} of the {len(result.labels)} labels were matched automatically."
    elif source.startswith("learned"):
        yield "Sets were named with a hierarchy learned from the labelled cells."
    else:
        yield "Sets were named with a supplied hierarchy."
    yield (
        f"The hierarchy was cut into {len(result.hierarchy.levels)} levels, and each cell's type is the finest group "
        "that holds its whole set."
    )
    if not result.calibration.from_query:
        yield _SHIFTS[options.shift].format(source="estimated" if options.proportions is None else "given")
    rate = result.params.get("novelty_fdr")
    if rate and result.diagnostics.get("novelty_pvalues", "none") != "none":
        yield f"Cells unlike the reference were flagged as novel at a nominal false-discovery rate of {rate:g}."


def _composition(sampled: bool) -> Iterator[str]:
    if sampled:
        yield (
            "Proportions and their 90% intervals came from the cells with known labels, taken as a random sample and "
            "stratified by predicted probability, a form of prediction-powered inference [@angelopoulos]."
        )
    else:
        yield "Proportions are shares of the most probable labels; their ranges are heuristic."
