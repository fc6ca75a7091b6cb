"""A result in two plain lines, for the log."""

import numpy as np

from .._messages import listing
from . import keys
from ._read import Result

GUARANTEED, ESTIMATED, NO_BASIS = "guaranteed", "estimated", "none"
_MOST_NAMED = 2
_MANY_NOVEL = 0.05


def summary(result: Result, *, since: Result | None = None) -> str:
    """What was found and what to be careful with, and then how far to trust it; or what is new `since`."""
    said = () if since is None else (_caution(since), _claim(since))
    caution, claim = ("" if note in said else note for note in (_caution(result), _claim(result)))
    return "\n  ".join(filter(None, [f"{_headline(result)} {caution}".rstrip(), claim]))


def coverage_basis(result: Result) -> str:
    """Whether the rate is `GUARANTEED` or `ESTIMATED`, or has `NO_BASIS`."""
    if "coverage_basis" in result.diagnostics:
        return str(result.diagnostics["coverage_basis"])
    # A result that was stored without the field has it only as the first word of its guarantee.
    return {"Guaranteed": GUARANTEED, "No": NO_BASIS}.get(result.guarantee.partition(" ")[0], ESTIMATED)


def percent(share: float) -> str:
    """A share that reads as none or all only if it is."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _headline(result: Result) -> str:
    counts, n_cells = result.obs[keys.STATUS].value_counts(sort=False), len(result.obs)
    statuses = ", ".join(f"{percent(count / n_cells)} {status}" for status, count in counts.items() if count)
    headline = f"Labelled {n_cells:,} cell{'s' * (n_cells != 1)}" + (f": {statuses}." if statuses else ".")
    if keys.NOVEL_GROUP in result.obs:
        headline += f" See cc.tl.summarize(adata, {keys.prefixed(result.key, keys.NOVEL_GROUP)!r})."
    return headline


def _claim(result: Result) -> str:
    options, basis, from_query = result.options, coverage_basis(result), result.calibration.from_query
    if basis == NO_BASIS:
        return result.guarantee
    # Labelled cells of the query count the types that the reference lacks, as misses.
    cells = "cells" if from_query else "cells of types that the reference has"
    claim = f"The true type is in the set for {100 * (1 - options.alpha):.6g}% of {cells}"
    if options.loss is not None:
        claim = f"The mean loss is at most {options.alpha:g} over {cells}"
    if basis == GUARANTEED:
        basis += " if the labelled cells are random" if from_query else " if they are like its own"
    error = result.diagnostics.get("confident_error", np.nan)
    # Novel cells have relatives that pass for known types, and no estimate sees those.
    has_many = result.is_novel.sum() > _MANY_NOVEL * len(result.obs)
    more = ", or more if some are novel too" if has_many and not from_query else ""
    confident = f" Of confident cells, {_about(error)} are wrong{more}." if np.isfinite(error) else ""
    return f"{claim} ({basis}).{confident}"


def _about(share: float) -> str:
    return f"about {percent(share)}" if share >= 0.01 else "under 1%"


def _caution(result: Result) -> str:
    """The types that the rate may not hold for."""
    diagnostics = result.diagnostics
    n_missed = diagnostics["calibration_counts"] * (1 - diagnostics["calibration_coverage"])
    misses = dict(zip(result.labels, n_missed, strict=True))
    rare = diagnostics["too_rare"]
    missed = sorted((name for name in diagnostics["under_covered"] if name not in rare), key=lambda name: -misses[name])
    where = "among the labelled cells" if result.calibration.from_query else "in the reference"
    cautions = {"Often missed": missed, f"Too rare {where} to be sure of": rare}
    most = 1 if missed and rare else _MOST_NAMED
    return " ".join(f"{what}: {listing(labels, most)}." for what, labels in cautions.items() if labels)
