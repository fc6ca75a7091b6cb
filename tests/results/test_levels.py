from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from handmade import annotated

import cellconform as cc

OLD = Path(__file__).parents[1] / "stored" / "format1-result.h5ad"


def test_each_cell_gets_the_finest_group_that_holds_its_set():
    obs = annotated(["CD4", "T", "mono", "anything", "novel"]).obs
    assert obs["conformal_cell_type"].tolist() == ["CD4", "T", "mono", "unresolved", "novel"]
    assert obs["conformal_resolved"].tolist() == [3, 2, 3, 0, 3]
    assert obs.loc["cell1", [f"conformal_level_{k}" for k in (1, 2, 3)]].tolist() == ["lymphoid", "T", "CD4"]
    assert obs.loc["cell1", [f"conformal_level_{k}_score" for k in (1, 2, 3)]].tolist() == pytest.approx(
        [0.98, 0.96, 0.5]
    )


@pytest.mark.parametrize(
    ("kinds", "names"),
    [
        (["CD8", "T"], ["T", "T"]),
        (["CD8", "B"], ["lymphoid", "lymphoid"]),
        (["B", "anything"], ["unresolved", "unresolved"]),
        (["novel", "anything"], ["unresolved", "unresolved"]),
        (["anything", "mono", "T", "T"], ["unresolved", "unresolved", "T", "T"]),
        (["B", "B", "novel", "novel"], ["B", "B", "novel", "novel"]),
    ],
)
def test_no_name_falls_on_one_cell_so_scanpy_can_rank_genes(kinds, names):
    import scanpy as sc

    obs = annotated(kinds + ["CD4", "mono"] * 30).obs
    assert obs["conformal_cell_type"].tolist()[: len(kinds)] == names
    for _, cell in obs[obs["conformal_cell_type"] != "novel"].iterrows():
        assert cell["conformal_cell_type"] == cell.get(f"conformal_level_{cell['conformal_resolved']}", "unresolved")
    cells = ad.AnnData(np.random.default_rng(0).random((len(obs), 5)), obs=obs)
    sc.tl.rank_genes_groups(cells, "conformal_cell_type")
    assert set(cells.uns["rank_genes_groups"]["names"].dtype.names) == set(obs["conformal_cell_type"])


def test_a_label_called_unresolved_is_not_taken_for_the_verdict():
    types = annotated(["mono", "anything"], rename={"mono": "unresolved"}).obs["conformal_cell_type"]
    assert types.tolist() == ["unresolved", "unresolved (no one group)"]


@pytest.mark.parametrize("options", [{"alpha": 0.01}, {"method": "flat", "coverage": "classwise", "alpha": 0.3}])
def test_the_columns_agree_with_a_loop_over_the_cells(options):
    query = cc.datasets.toy(rng=1)
    cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    cc.tl.update_sets(query, **options)
    tree = cc.get.terms(query).set_index("label", drop=False)[["level_1", "level_2", "label"]]
    sets, probabilities = cc.get.sets(query), cc.get.probabilities(query)
    for cell, row in query.obs.iloc[::5].iterrows():
        path = tree.loc[row["conformal_prediction"]]
        members, resolved = tree == path, 0
        for k, column in enumerate(tree, 1):
            assert row[f"conformal_level_{k}"] == path[column]
            assert row[f"conformal_level_{k}_score"] == pytest.approx(
                probabilities.loc[cell, members[column]].sum(), 1e-5
            )
            if sets.loc[cell].any() and members[column][sets.loc[cell]].all():
                resolved = k
        assert row["conformal_resolved"] == resolved
        assert row["conformal_cell_type"] in ("novel", ["unresolved", *path][resolved])


def test_a_result_of_format_1_gains_levels_and_spares_columns_of_the_user():
    old = ad.read_h5ad(OLD)
    assert cc.tl.proportions(old, level=1)["estimate"].sum() == pytest.approx(1)
    new = cc.tl.update_sets(old, copy=True)
    assert new.obs["conformal_level_3"].tolist() == old.obs["conformal_prediction"].tolist()
    assert new.uns["conformal"]["format_version"] == 2
    old.obs["conformal_cell_type"] = "mine"
    with pytest.raises(ValueError, match="your own 'conformal_cell_type'"):
        cc.tl.update_sets(old)


def test_a_result_with_fewer_levels_leaves_none_of_the_last():
    query, reference = cc.datasets.toy(rng=1), cc.datasets.toy()
    reference.obs["broad"] = np.where(reference.obs["cell_type"].str.contains("T"), "T", "other")
    cc.tl.annotate(query, reference, label_key="cell_type")
    cc.tl.annotate(query, reference, label_key="cell_type", ontology=["broad"])
    assert set(query.obs["conformal_level_1"]) == {"T", "other"}
    assert not [name for name in (*query.obs, *query.uns) if "level_3" in name]


def test_proportions_and_summaries_at_a_level():
    cells = annotated(["CD4", "T", "CD8", "B", "mono", "mono", "mono", "novel"])
    cells.obs["sample"] = [1, 1, 2, 1, 2, 2, 2, 1]
    shares = cc.tl.proportions(cells, level=1).set_index("label")["estimate"]
    assert shares.to_dict() == {"lymphoid": 4 / 8, "mono": 3 / 8, "novel": 1 / 8}
    counts = cc.tl.proportions(cells, groupby="sample", level=2, counts=True)
    assert counts.T.to_dict("list") == {"1": [2, 1, 0, 1], "2": [1, 0, 3, 0]}
    assert list(counts) == ["T", "B", "mono", "novel"]
    cells.obs["sample"] = [1] * 4 + [2] * 4
    table = cc.tl.summarize(cells, "sample", level=2)
    assert table.loc[1, ["label", "verdict", "votes"]].tolist() == ["T", "confident", "T 75%; B 25%"]

    cells.obs["checked"] = pd.array(["CD4", "T", "CD8", "B", "mono", "mono", "mono", "mast"])
    shares = cc.tl.proportions(cells, label_key="checked", level=2).set_index("label")["estimate"]
    assert shares.to_dict() == {"T": 3 / 8, "B": 1 / 8, "mono": 3 / 8, "mast": 1 / 8}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"level": 0}, "from 1 to 3"), ({"level": 4}, "from 1 to 3"), ({"counts": True}, "groupby")],
)
def test_a_level_that_does_not_exist_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cc.tl.proportions(annotated(["CD4"]), **options)
