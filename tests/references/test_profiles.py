"""References from bulk and pseudobulk profiles."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cellconform as cc
from cellconform.cli import main


@pytest.fixture(scope="module")
def table():
    cells = cc.datasets.toy(1500)
    sums = cells.to_df().groupby(cells.obs["cell_type"].astype(str)).sum().T.astype(float)
    return sums / sums.sum() * 1e4


def test_coverage_is_estimated_even_for_simulated_cells_until_the_query_is_labelled(table):
    cc.tl.fit(cc.references.from_profiles(table)).write("model")
    query = cc.references.from_profiles(table, rng=1)
    cc.tl.annotate(query, cc.read_model("model"))
    cc.tl.update_sets(query, alpha=0.05)
    assert query.uns["conformal"]["guarantee"].startswith("Estimated only, because the reference was simulated")
    query.obs["checked"] = query.obs["cell_type"].sample(100, random_state=0)
    cc.tl.recalibrate(query, "checked")
    assert query.uns["conformal"]["guarantee"].startswith("Guaranteed")


@pytest.mark.parametrize("form", ["linear", "ln", "log2", "shares", "file", "gene column", "replicates", "AnnData"])
def test_every_form_gives_the_profiles_back(table, form):
    twice = pd.concat([table, table], axis=1)
    twice.to_csv("twice.tsv.gz", sep="\t")
    obs = pd.DataFrame({"type": twice.columns}, index=list("abcdefghijkl"))
    given, options = {
        "linear": (table, {}),
        "ln": (np.log1p(table), {}),
        "log2": (np.log2(100 * table + 1), {}),
        "shares": (table / 1e4, {}),
        "file": ("twice.tsv.gz", {}),
        "gene column": (table.rename_axis("gene").reset_index(), {}),
        "replicates": (twice, {}),
        "AnnData": (ad.AnnData(twice.T.to_numpy(), obs=obs, var=table[[]]), {"labels": "type"}),
    }[form]
    cells = cc.references.from_profiles(given, **options)
    sums = cells.to_df().groupby(cells.obs["cell_type"].astype(str)).sum().T
    assert list(sums) == list(table)
    assert np.abs((sums / sums.sum()).to_numpy() - table.to_numpy() / 1e4).sum(axis=0).max() < 0.08
    query = cc.tl.annotate(cc.datasets.toy(300, rng=1), cells, copy=True)
    assert (query.obs["conformal_prediction"].astype(str) == query.obs["cell_type"]).mean() > 0.75


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.T, {}, "table.T"),
        (lambda table: table.iloc[:, :1], {}, "two types"),
        (lambda table: table.sub(table.mean(axis=1), axis=0), {}, "scaled or centred"),
        (lambda table: table.assign(empty=0.0), {}, "all zeros"),
        (lambda table: table.assign(note="x"), {}, "hold text"),
        (lambda table: table.astype(str).replace(str(table.iloc[3, 0]), "#DIV/0!"), {}, "has '#DIV/0!' for"),
        (lambda table: table.map(lambda value: f"{value:.2f}".replace(".", ",")), {}, "decimal point"),
        (lambda table: table, {"log_base": 2}, "not logarithms"),
        (lambda table: table, {"labels": ["a", "b"]}, "each of the 6"),
        (lambda table: "absent.csv", {}, "Cannot read"),
    ],
)
def test_refusals(table, change, options, message):
    with pytest.raises(ValueError, match=message):
        cc.references.from_profiles(change(table), **options)


@pytest.mark.parametrize(("separator", "end"), [(";", ""), ("\t", ""), (",", ","), (", ", "")])
def test_a_file_as_spreadsheets_save_it(table, separator, end):
    table = table.round(2)
    rows = [["gene", *(f'"{name} "' for name in table)], *table.astype(str).itertuples()]
    Path("table.csv").write_text("".join(separator.join(row) + end + "\n" for row in rows))
    found, expected = (cc.references.from_profiles(given) for given in ("table.csv", table))
    assert found.obs.equals(expected.obs)
    assert found.to_df().equals(expected.to_df())


@pytest.mark.parametrize("each", [1, 4])
def test_an_anndata_of_profiles_is_pointed_here(each):
    cells = cc.datasets.toy(1500, n_genes=1200)
    sums = cells.to_df().groupby([cells.obs["cell_type"].astype(str), np.arange(1500) % each]).sum()
    obs = pd.DataFrame({"cell_type": sums.index.get_level_values(0)}).rename(index=str)
    with pytest.raises(ValueError, match="from_profiles"):
        cc.tl.annotate(cells, ad.AnnData(sums.to_numpy(), obs=obs, var=cells.var), label_key="cell_type")


def test_command_line(table):
    table.to_csv("table.csv")
    cc.datasets.toy(100, rng=1).write_h5ad("query.h5ad")
    words = ["annotate", "query.h5ad", "--profiles", "table.csv", "-o"]
    assert CliRunner().invoke(main, [*words, "out.csv"], catch_exceptions=False).exit_code == 0
    assert set(pd.read_csv("out.csv")["conformal_prediction"]) == set(table)
    assert "would replace" in CliRunner().invoke(main, [*words, "table.csv"]).output
    assert "only with --census" in CliRunner().invoke(main, [*words, "out.csv", "--organism", "mouse"]).output
