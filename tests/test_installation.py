"""Installations that lack something: harmonypy, or any folder for numba's cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cellconform as cc
from cellconform._features._harmony import harmonise

# numba then looks only in NUMBA_CACHE_DIR, and so is where it would be with a read-only installation and home.
WITHOUT_CACHE = """
import numba.core.caching as caching
caching.CacheImpl._locator_classes = caching.CacheImpl._locator_classes[:1]
import numba
from cellconform._compiled import import_scanpy, kernel
import cellconform.classifiers._knn_kernels

def double(x):
    return 2 * x

try:
    numba.njit(cache=True)(double)
except RuntimeError:
    print(kernel()(double)(21), import_scanpy().__name__)
"""


def test_without_harmonypy(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "harmonypy", None)
    reference, query = cc.datasets.toy(), cc.datasets.toy(shift=1.0, rng=1)
    cc.tl.annotate(query, reference, label_key="cell_type", batch_key="donor", classifier="knn")
    assert (query.obs["conformal_prediction"].astype(str) == query.obs["cell_type"].astype(str)).mean() > 0.7
    assert not query.uns["conformal"]["diagnostics"]["harmony"]
    assert "is not installed" in caplog.text
    with pytest.raises(ValueError, match=r"needs harmonypy.*integrate='auto'"):
        cc.tl.fit(reference, "cell_type", batch_key="donor", integrate="harmony")


def test_any_harmonypy_is_repeatable_and_quiet_and_leaves_numpys_generator_alone(caplog):
    cells, batches = np.random.default_rng(0).normal(size=(600, 5)).astype("f"), np.arange(600) % 3
    before = np.random.get_state()[1]  # noqa: NPY002
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: harmonise(cells, batches, np.random.default_rng(0))[0], range(3))
    assert not np.allclose(first, cells)
    assert all(np.allclose(first, other, atol=1e-4) for other in others)
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002
    assert not caplog.records


def test_without_a_place_for_numbas_cache(tmp_path):
    (tmp_path / "program.py").write_text(WITHOUT_CACHE)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    run = subprocess.run([sys.executable, "program.py"], env=environment, capture_output=True, text=True)
    assert run.stdout.split() == ["42", "scanpy"], run.stderr
