import logging

import numpy as np
import pytest
from handmade import annotated

import cellconform as cc
from cellconform._results import read, summary


def test_a_usual_run_logs_four_lines_and_says_which_cells_the_rate_is_about(caplog):
    reference = cc.datasets.toy()
    reference.obs["cell_type"] = ["Mk"] * 3 + reference.obs["cell_type"].tolist()[3:]
    with caplog.at_level(logging.INFO, "cellconform"):
        cc.tl.annotate(cc.datasets.toy(rng=1), reference, label_key="cell_type")
    lines = "\n".join(caplog.messages).splitlines()
    assert len(lines) <= 4
    assert "Too rare in the reference" in lines[-2]
    assert "90% of cells of types that the reference has" in lines[-1]


def test_after_recalibration_the_log_speaks_of_the_labelled_cells(caplog):
    query = cc.datasets.toy(rng=1)
    cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    query.obs["checked"] = query.obs["cell_type"].where(np.random.default_rng(0).random(query.n_obs) < 40 / query.n_obs)
    caplog.clear()
    cc.tl.recalibrate(query, label_key="checked")
    assert "Too rare among the labelled cells" in caplog.text
    assert "reference" not in caplog.messages[-1]


def test_a_few_cells_are_not_rounded_to_none():
    assert "over 99% confident, under 1% novel." in summary(read(annotated(["CD4"] * 3000 + ["novel"])))


@pytest.mark.parametrize("basis", ["guaranteed", "estimated"])
def test_the_basis_is_read_from_its_field(basis):
    cells = annotated(["CD4"] * 3)
    cells.uns["conformal"]["diagnostics"]["coverage_basis"] = basis
    cells.uns["conformal"]["guarantee"] = "Any wording."
    assert f"({basis}" in summary(read(cells))


def test_the_type_with_the_most_missed_cells_is_named_first():
    cells = annotated(["CD4"] * 3)
    cells.uns["conformal"]["diagnostics"] |= {
        "under_covered": np.array(["B", "CD8"], dtype=object),
        "calibration_counts": np.array([500, 10, 300, 500]),
        "calibration_coverage": np.array([1, 0.1, 0.5, 1]),
    }
    assert "Often missed: 'CD8', 'B'" in summary(read(cells))


@pytest.mark.parametrize("n_novel", [1, 20])
def test_many_novel_cells_cast_doubt_on_the_error_among_confident_ones(n_novel):
    cells = annotated(["CD4"] * 80 + ["novel"] * n_novel)
    cells.uns["conformal"]["diagnostics"]["confident_error"] = 0.08
    assert summary(read(cells)).endswith("8% are wrong." if n_novel == 1 else "or more if some are novel too.")
