"""The opening of the page: what was found and how far to trust it, in a biologist's words."""

import numpy as np

from .._messages import listing
from .._results import GUARANTEED, Result, coverage_basis, keys, percent

_LEAST_NAMED, _MOST_NAMED = 4, 6


def findings(result: Result) -> list[str]:
    """Sentences on the main groups of cells, and on how finely the cells could be named."""
    novel, n_cells = result.is_novel, len(result.obs)
    for number in range(1, len(result.hierarchy.levels) + 1):  # the coarsest level that says something
        groups = result.level_obs[keys.level(number)][~novel].value_counts()
        if len(groups := groups[groups >= max(1, 0.01 * n_cells)]) >= _LEAST_NAMED:
            break
    named = [f"{name} ({count / n_cells:.0%})" for name, count in groups.head(_MOST_NAMED).items()]
    sentences, cells = [], f"these {n_cells:,} cells"
    if novel.any():
        share = percent(novel.mean())
        sentences.append(f"Of {cells}, {novel.sum():,} ({share}) are novel: unlike anything in the reference.")
        cells = "the others"
    if named:
        sentences.append(f"By their likeliest label, {cells} are mainly {'; '.join(named)}.")
    resolved, n_levels = result.level_obs[keys.RESOLVED].to_numpy()[~novel], len(result.hierarchy.levels)
    counts = {
        f"one of the reference's {len(result.labels)} labels": np.sum(resolved == n_levels),
        "a broader group": np.sum((resolved > 0) & (resolved < n_levels)),
        "no one group (unresolved)": np.sum(resolved == 0),
    }
    if parts := [f"{count / n_cells:.1%} to {what}" for what, count in counts.items() if count]:
        sentences.append(f"Each cell is named only as finely as the data allow: {', '.join(parts)}.")
    if np.sum(resolved == 0) > n_cells / 2:
        genes = result.diagnostics.get("shared_genes")
        shared = "" if genes is None else f" The two share {genes:,} genes or features."
        sentences.append(f"The reference says little about most cells, so their likeliest labels are guesses.{shared}")
    return sentences


def trust(result: Result) -> list[str]:
    """Sentences on how often the names should be right, and on the types to be careful with."""
    options, diagnostics = result.options, result.diagnostics
    rate = f"{100 * (1 - options.alpha):g}%"
    cells = "the cells of each type" if options.coverage == "classwise" else "the cells"
    if options.loss is not None:
        sentences = ["The names were drawn to keep a loss small, so they have no target rate of being right."]
    elif coverage_basis(result) == GUARANTEED:
        sample = "the cells that were checked are a random sample"
        condition = sample if result.calibration.from_query else "these cells are like those that tested the classifier"
        sentences = [f"On average, the name is right for at least {rate} of {cells}, provided that {condition}."]
    else:
        remedy = "Checking about 100 random cells would turn it into a guarantee."
        if (diagnostics.get("unseen_share") or 0) > options.alpha:
            remedy = "Too many cells seem to be of other types for any guarantee. Name those first, in a review."
        sentences = [
            f"The name is meant to be right for {rate} of {cells}, but for these data that rate is not guaranteed.",
            result.guarantee if result.calibration.from_query else remedy,
        ]
    if options.loss is None and result.is_novel.any() and not result.calibration.from_query:
        sentences.append("That rate leaves out cells of types that the reference lacks, for which no label is right.")
    if np.isfinite(error := diagnostics.get("confident_error", np.nan)):
        sentences.append(f"An estimated {error:.0%} of the confident cells are wrong.")
    if weak := diagnostics["under_covered"]:
        sentences.append(f"Among test cells, these types were missed more often: {listing(weak)}.")
    if rare := [label for label in diagnostics["too_rare"] if label not in weak]:
        sentences.append(f"These types had too few test cells to tell: {listing(rare)}.")
    return sentences
