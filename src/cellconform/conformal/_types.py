"""What goes into conformal calibration, and what comes out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._tables import take_rows

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Evidence:
    """A classifier's output for some cells.

    Attributes
    ----------
    probabilities
        Cells by labels, each row summing to 1.
    strangeness
        Cells by labels. Where given, it replaces one minus the probability as the flat score.
    blank
        Marks the cells without data, for which no label is ruled out.
    pinned
        Marks the cells whose row is an expert's label and no prediction.
    poor, doublet, checked
        Mark the cells with too few counts, those more likely a doublet than unseen, and those that calibrate the rest.
    unseen
        The probability that a cell is of none of the reference's types, or a doublet.
    strata
        Codes of the cells that are guarded together: those of one sample and of like depth.
    """

    probabilities: Floats
    strangeness: Floats | None = None
    blank: Mask | None = None
    pinned: Mask | None = None
    poor: Mask | None = None
    doublet: Mask | None = None
    checked: Mask | None = None
    unseen: Floats | None = None
    strata: Codes | None = None

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, rows: slice | Codes | Mask) -> "Evidence":
        taken = {name: take_rows(values, rows) for name, values in vars(self).items() if values is not None}
        return Evidence(**{name: np.asarray(v, np.float64 if v.ndim == 2 else None) for name, v in taken.items()})

    def any_of(self, *marks: Mask | None) -> Mask:
        """The cells that have one of these marks."""
        return np.any([np.zeros(len(self), dtype=bool), *(mark for mark in marks if mark is not None)], axis=0)

    @property
    def log_probabilities(self) -> Floats:
        """Their logarithms, with a probability of 0 taken to be merely tiny."""
        return np.log(np.maximum(self.probabilities, 1e-12))

    @property
    def informative(self) -> Codes:
        """The rows that show what the classifier makes of the cells: neither blank nor pinned."""
        return np.flatnonzero(~self.any_of(self.blank, self.pinned))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Labelled cells that the classifier was not fitted on.

    Attributes
    ----------
    evidence
        The classifier's output for them.
    truth
        The code of each cell's label. A label that the reference lacks is -1, and always a miss.
    donors
        The code of each cell's donor, for ``coverage="donor"``.
    held_out_donors
        Whether the donors were all kept out of one fit, rather than pooled from refits that each left some out.
    from_query
        Whether the cells are a sample of the query itself.
    is_random
        False if that sample is known not to be a random one of the cells that remain unlabelled.
    is_coarse
        Whether some cells are only known to have one of several labels, of which `truth` is the most probable.
    cross_validated
        Whether the cells were scored by refits that left them out, and the query by a classifier trained on them too.
    """

    evidence: Evidence
    truth: Codes
    donors: Codes | None = None
    held_out_donors: bool = False
    from_query: bool = False
    is_random: bool = True
    is_coarse: bool = False
    cross_validated: bool = False

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Codes) -> "Calibration":
        donors = None if self.donors is None else self.donors[rows]
        return replace(self, evidence=self.evidence[rows], truth=self.truth[rows], donors=donors)

    @property
    def counts(self) -> Codes:
        """The number of cells of each label."""
        return np.bincount(self.truth[self.truth >= 0], minlength=self.evidence.probabilities.shape[1])

    @property
    def n_donors(self) -> int:
        """The number of donors that the cells come from, 0 if unknown."""
        return 0 if self.donors is None else len(np.unique(self.donors))


@dataclass(frozen=True, eq=False)
class Sets:
    """The conformal result for a query. A cell's set is ``pvalues > alpha``.

    Attributes
    ----------
    pvalues
        Cells by labels.
    confidence, credibility
        One minus the second largest, and the largest, of the flat score's p-values.
    reasons
        Why each cell is not confident, as a code of `Reason`.
    thresholds
        For each label, the largest score that keeps it.
    diagnostics
        Figures about the calibration and the guard.
    guarantee
        What holds, and under which assumption.
    """

    pvalues: Floats
    confidence: Floats
    credibility: Floats
    reasons: Codes
    thresholds: Floats
    diagnostics: dict[str, Any]
    guarantee: str
