"""What the fits of a query's cohorts say about the whole of it."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._features import GeneSpace
from .._inputs import Genes
from .._messages import warn
from .._trust import find_groups
from .._tuned import TUNED
from ..conformal import Evidence, Moved
from ._cohort import CohortFit
from ._predictor import Predictions

_GROUP_GENES = 25
_CROSS_SPECIES = (
    "The query looks like another species than the reference: genes were matched by name, and types may not correspond."
)
_FOREIGN = (
    "The query resembles the reference's types only faintly, or on too few genes ({:,} are shared), so no cell is "
    "confident. Check that gene names and tissue match, or label some random cells and use cc.tl.recalibrate."
)
_MEANINGLESS = (
    "The query resembles none of the reference's types, so its top labels mean little and, with shift='auto', no label "
    "is ruled out. Check that gene names and tissue match, or label some random cells and use cc.tl.recalibrate."
)


class NovelGroups(NamedTuple):
    """Each cell's group, or -1, and the genes that set each group apart, named as in the query."""

    codes: Array
    genes: list[list[str]]


def guard_settings(fits: list[CohortFit], batches: Array, *, refitted: bool, cross_species: bool) -> Moved:
    """The guard's settings. `refitted` says that the training itself depended on the query."""
    main = fits[0]
    meaningless = all(map(_is_meaningless, fits))
    foreign = all(fit.is_foreign for fit in fits) and not meaningless
    faint = _FOREIGN.format(len(main.reference.classifier.space.slots))
    caveats = (_CROSS_SPECIES,) * cross_species + (faint,) * foreign + (_MEANINGLESS,) * meaningless
    for caveat in caveats:
        warn(caveat)
    shifted = any(fit.reference.distances.any() for fit in fits)
    adapted = refitted or any(fit.reference.thinned or fit.predictor.correction is not None for fit in fits)
    # The constants were fitted for the logit on genes. Another classifier is doubted as far as the two disagree.
    temperature = 1 + shifted * main.dissent
    if shifted and main.predictor.correction is None:
        # All that a correction would have moved is left as error.
        temperature *= max(main.temperature, 1) * (1 + float(main.reference.distances[batches].mean()) + 4 * main.moved)
    return Moved(
        inflation=TUNED.inflation if shifted or adapted else TUNED.inflation**0.5,
        temperature=temperature,
        floor=float(meaningless),
        adapted=adapted,
        shifted=shifted,
        caveats=caveats,
    )


def _is_meaningless(fit: CohortFit) -> bool:
    distance = fit.reference.distances.min()
    # In a few dimensions chance alone gives a resemblance. What is not corrected must then at least be near.
    is_astray = not fit.predictor.space.total and fit.predictor.correction is None and distance > 1
    return bool(is_astray or (distance > 0 and fit.resemblance < TUNED.meaningless_below))


def diagnose(fits: list[CohortFit], batches: Array, evidence: Evidence) -> dict[str, Any]:
    """Figures about the query, under the names that a result gives them. Most are those of its main cohort."""
    main = fits[0]
    return {
        "genes_used": main.predictor.space.n_genes,
        "cohorts": len(fits),
        "depth_ratio": main.reference.depth_ratio,
        "depth_matched": main.reference.thinned,
        "harmony": main.reference.classifier.embedding.is_harmonised,
        "batch_corrected": any(fit.predictor.correction is not None for fit in fits),
        "shift": float(main.reference.distances[batches].mean()),
        "shift_sway": main.moved,
        "shift_structure": main.gain,
        "shift_markers": main.resemblance,
        "novelty_pvalues": "none" if evidence.unseen is None else "estimated",
    }


def novel_groups(fits: list[CohortFit], predictions: Predictions, novel: Array, genes: Genes) -> NovelGroups:
    """Group each cohort's novel cells."""
    groups = NovelGroups(np.full(len(novel), -1, np.int16), [])
    for number, fit in enumerate(fits):
        rows = np.flatnonzero(predictions.cohorts == number)
        flagged = novel[rows]
        if fit.signs is None or not flagged.any():
            continue
        codes, strength = find_groups(fit.signs, predictions.nearest[rows], flagged)
        groups.codes[rows] = np.where(codes < 0, -1, codes + len(groups.genes))
        names = query_names(fit.predictor.space, genes)
        for own in strength[:, : len(names)]:
            groups.genes.append(
                [names[gene] for gene in np.argsort(-own, kind="stable")[:_GROUP_GENES] if own[gene] > 0]
            )
    return groups


def query_names(space: GeneSpace, genes: Genes) -> list[str]:
    """The query's name for each gene of a space, or "" if it lacks the gene."""
    names = np.full(len(space.scale) + 2, "", dtype=object)
    names[space.slots[::-1]] = genes.names[::-1]  # of repeats, the first
    return names[:-2].tolist()
