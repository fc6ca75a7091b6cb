"""The search for nearest neighbours, against sorting."""

import numpy as np
import pytest

from cellconform._arrays import unit
from cellconform._nearest import nearest


@pytest.mark.parametrize(("n_cells", "n_among", "k"), [(1, 1, 4), (0, 5, 2), (40, 3, 10), (1500, 900, 15)])
def test_it_finds_what_sorting_finds(n_cells, n_among, k):
    rng = np.random.default_rng(0)
    cells, among = (unit(rng.normal(size=(n, 12))) for n in (n_cells, n_among))
    rows, cosines = nearest(cells, among, k)
    table = cells @ among.T
    np.testing.assert_allclose(cosines, -np.sort(-table, axis=1)[:, :k], atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(table, rows, 1), cosines, atol=1e-6)


def test_of_equals_the_first_come_first():
    assert nearest(np.zeros((1, 3)), np.eye(3), 2)[0].tolist() == [[0, 1]]
