"""Genes that a sample did not measure, and genes that its cells do not express."""

import numpy as np
import pytest
from scipy import sparse

from cellconform._features import ReferenceCells, find_panels


@pytest.mark.parametrize("is_measured", [True, False])
def test_silent_genes_are_no_gap_but_unmeasured_ones_are(is_measured):
    rng, levels = np.random.default_rng(0), np.ones(400)
    levels[:200] = np.geomspace(0.001, 0.05, 200) if is_measured else 0
    known, usual = (rng.poisson(1, (300, 400)) for _ in range(2))
    counts = sparse.csr_array(np.vstack([usual, rng.poisson(levels, (100, 400))]), dtype="f")
    reference = ReferenceCells(sparse.csr_array(known, dtype="f"), np.arange(300) % 3, np.zeros(300, int), np.ones(300))
    assert np.sum(counts[300:].sum(axis=0) == 0) > 80
    panels = find_panels(counts, np.repeat([0, 1], [300, 100]), 2, reference)
    assert panels.measured[panels.of_batch].sum(axis=1).tolist() == [400, 400 if is_measured else 200]
