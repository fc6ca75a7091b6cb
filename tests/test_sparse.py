"""The compiled loops, against dense numpy."""

import numpy as np
import pytest
from scipy import sparse

import cellconform as cc
from cellconform._arrays import principal_axes
from cellconform._features import logged
from cellconform._inputs._scale import Scale
from cellconform._sparse import (
    ScaledRows,
    add_columns,
    combined_rows,
    group_moments,
    group_sums,
    intact,
    move_columns,
    moved_rows,
    product,
    products,
    row_squares,
    squared_lengths,
    with_data,
    wrap_csr,
)


def untidy(rng, n_rows=50, n_columns=200):
    """Counts with unsorted and repeated indices, stored zeros and empty rows."""
    indptr = np.append(0, np.cumsum(rng.integers(90, size=n_rows) * (rng.random(n_rows) > 0.2)))
    return wrap_csr(rng.poisson(2, indptr[-1]).astype("f"), rng.integers(n_columns, size=indptr[-1]), indptr, n_columns)


@pytest.mark.parametrize("width", [1, 63, 64, 65, 300, 65_472, 65_473])
def test_columns_move_as_in_a_product(width):
    rng = np.random.default_rng(width)
    block, places = untidy(rng), rng.integers(-1, width + 2, size=200)
    expected = block.toarray() @ (places[:, None] == np.arange(width + 1))
    added, rest = add_columns(block, places, width)
    np.testing.assert_array_equal(np.column_stack([added.toarray(), rest]), expected)
    assert added.has_canonical_format
    assert added.data.all()
    moved = move_columns(block, np.where(places < width, places, -1), width)
    np.testing.assert_array_equal(moved.toarray(), expected[:, :-1])


@pytest.mark.parametrize("n_rows", [0, 1, 50])
@pytest.mark.parametrize("width", [0, 1, 16, 17, 40, 64, 150])
def test_products_and_sums(width, n_rows):
    rng = np.random.default_rng(width)
    block, tables, which = untidy(rng)[:n_rows], rng.normal(size=(3, 200, width)), rng.integers(3, size=n_rows)
    dense = block.toarray()
    np.testing.assert_allclose(product(block, tables[0]), dense @ tables[0], atol=1e-4)
    np.testing.assert_allclose(product(block, tables, which), np.einsum("ij,ijk->ik", dense, tables[which]), atol=1e-4)
    np.testing.assert_array_equal(group_sums(block, which, 4), np.eye(4)[which].T @ dense)
    block.sum_duplicates()
    factors = rng.random(n_rows)
    squares = group_sums(block, which, 4, factors, power=2)
    np.testing.assert_array_equal(group_sums(block, which, 4, power=0), np.eye(4)[which].T @ (dense != 0))
    np.testing.assert_allclose(squares, np.eye(4)[which].T @ (dense * factors[:, None]) ** 2, atol=1e-4)
    for found, expected in zip(group_moments(block, which, 4), group_moments(dense, which, 4), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_array_equal(row_squares(block, width), np.sum(dense[:, :width] ** 2, axis=1))


def test_scaled_rows_act_as_their_dense_table():
    rng = np.random.default_rng(0)
    block, factors, offset = untidy(rng), rng.random(50), rng.normal(size=170)
    block.sum_duplicates()
    lazy, dense = ScaledRows.of(block, factors, offset), block.toarray()[:, :170] * factors[:, None] - offset
    right, left, some = rng.normal(size=(170, 70)), rng.normal(size=(70, 50)), rng.integers(50, size=20)
    for _ in range(3):
        np.testing.assert_allclose(lazy, dense, atol=1e-4)
        for rows in some, slice(3, 20), slice(20, 3), slice(None, None, 7), slice(-9, 99):
            np.testing.assert_allclose(lazy[rows], dense[rows], atol=1e-4)
        np.testing.assert_allclose(lazy @ right, dense @ right, atol=1e-3)
        np.testing.assert_allclose(left @ lazy, left @ dense, atol=1e-3)
        np.testing.assert_allclose(sparse.csr_array(left) @ lazy, left @ dense, atol=1e-3)
        np.testing.assert_allclose(combined_rows(sparse.csr_array(left), lazy), left @ dense, atol=1e-3)
        np.testing.assert_allclose(squared_lengths(lazy), np.sum(dense**2, axis=1), rtol=1e-4)
        for rows in lazy, dense:
            means, variances = group_moments(rows, np.arange(50) % 2, 3)
            np.testing.assert_allclose(means, [dense[::2].mean(0), dense[1::2].mean(0), 0 * offset], atol=1e-3)
            np.testing.assert_allclose(variances, [dense[::2].var(0), dense[1::2].var(0), 0 * offset], atol=1e-3)
            pairs = (rows, right), (ScaledRows.of(block, factors, np.ones(200)), rng.normal(size=(200, 3)))
            for found, (own, table) in zip(products(*pairs), pairs, strict=True):
                np.testing.assert_allclose(found, np.asarray(own) @ table, atol=1e-3)
        correction = rng.normal(size=(5, 170)), rng.uniform(0.5, 1, 5), rng.integers(1, 5, size=50)
        lazy, dense = moved_rows(lazy, *correction), moved_rows(dense, *correction)


def test_weights_in_a_pca_count_as_copies():
    rng = np.random.default_rng(0)
    rows, copies = ScaledRows.of(untidy(rng), rng.random(50), np.zeros(200)), rng.integers(1, 5, size=50)
    weighted = principal_axes(rows, 3, np.random.default_rng(1), copies)
    copied = principal_axes(np.repeat(rows, copies, axis=0), 3, np.random.default_rng(1))
    np.testing.assert_allclose(np.abs(weighted.T @ copied), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("index", [10**9, -5])
@pytest.mark.parametrize("role", ["reference", "query"])
def test_a_damaged_matrix_is_never_read_outside_its_buffers(role, index):
    cells = {"reference": cc.datasets.toy(), "query": cc.datasets.toy(rng=1)}
    cells[role].X.indices[-1] = index
    with pytest.raises(ValueError, match="damaged"):
        cc.tl.annotate(cells["query"], cells["reference"], label_key="cell_type")


@pytest.mark.parametrize("indptr", [[0, 4], [-1, 3], [0, 3, 2]])
def test_rows_must_lie_within_the_buffers(indptr):
    with pytest.raises(ValueError, match="damaged"):
        intact(wrap_csr(np.ones(3, "f"), np.zeros(3), np.array(indptr), 2))


def test_sorting_moved_columns_leaves_the_original_whole():
    block = untidy(np.random.default_rng(0))
    before = block.toarray()
    move_columns(block, np.arange(200)[::-1], 200).sum_duplicates()
    np.testing.assert_array_equal(block.toarray(), before)


def test_logarithms_and_their_inverse_agree_with_numpys_exact_ones():
    values = np.geomspace(1e-6, 1e6, 5000, dtype=np.float32)
    exact = np.log1p(values.astype(np.float64))
    block = wrap_csr(values, np.arange(5000), np.array([0, 5000]), 5000)
    np.testing.assert_allclose(logged(block, 1, np.ones(1)).data, exact, rtol=3e-7, atol=1e-7)
    undone = Scale("normalised", "logged", log_unit=1).undo(with_data(block, exact))
    np.testing.assert_allclose(undone.data, values, rtol=2e-6)
