"""Tables on disk, against arrays."""

import numpy as np
import pytest

from cellconform._tables import new_table, put_rows, tables_on_disk, take_rows


@pytest.mark.parametrize("rows", [slice(5, 9), np.arange(3, 90, 2), np.array([1, 40, 99]), np.array([7]), np.arange(0)])
def test_rows_are_taken_and_put_as_in_an_array(tmp_path, rows):
    expected = np.random.default_rng(0).random((100, 3))
    with tables_on_disk(tmp_path / "tables.h5"):
        table = new_table(expected.shape, np.float64)
        table[:] = expected
        np.testing.assert_array_equal(take_rows(table, rows), expected[rows])
        expected[rows] += 1
        put_rows(table, rows, expected[rows])
        np.testing.assert_array_equal(table[:], expected)
