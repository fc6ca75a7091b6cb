import anndata as ad
import numpy as np
import pytest

import cellconform as cc


def annotated_half(path, **options):
    cells = ad.read_h5ad(path)
    is_query = np.random.default_rng(0).random(cells.n_obs) < 0.5
    return cc.tl.annotate(cells[is_query], cells[~is_query], label_key="cell_type", copy=True, **options)


def assert_tidy(query):
    types, sets = query.obs["conformal_cell_type"].astype(str), cc.get.sets(query)
    assert types.nunique() <= 1.6 * sets.shape[1]
    assert types.value_counts().min() > 1
    assert (types == "unresolved").mean() <= 0.2
    paths = cc.get.terms(query).set_index("label", drop=False).filter(regex="label|level")
    for label, path in paths.iterrows():
        assert types[sets[label]].isin([*path, "unresolved", "novel"]).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [("mop_10x_fine", {}), ("mpfc_starmap", {}), ("breast_tumour_wu", {"ontology": ["cell_type_broad"]})],
)
def test_cell_types_are_few_and_hold_the_sets(data, name, options):
    assert_tidy(annotated_half(data / f"{name}.h5ad", **options))


def test_seurats_labels_get_familiar_groups(data):
    query = ad.read_h5ad(data / "pbmc3k.h5ad")
    cc.tl.annotate(query, ad.read_h5ad(data / "pbmc_kang_ifnb.h5ad"), label_key="cell_type")
    assert_tidy(query)
    assert {"T cell", "monocyte"} <= set(query.obs["conformal_level_2"])
