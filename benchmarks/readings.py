"""What the engine reads off a query before any tuned weight is applied, for `tune.py` to fit those weights on."""

import inspect
from dataclasses import dataclass

import numpy as np
import pandas as pd
from tasks import LABEL
from variants import DOUBLET

import cellconform as cc
from cellconform._features import read_rows
from cellconform._inputs import find_values, match_genes
from cellconform._model import build_model
from cellconform._pipeline._transfer import fit_query
from cellconform._trust import Signs

MOST_CELLS = 600


@dataclass
class Record:
    """Some cells of one query's main cohort. `truth` is -1 for a type that the reference lacks."""

    name: str
    kind: str
    tissue: str
    truth: np.ndarray
    is_doublet: np.ndarray
    views: np.ndarray  # views by cells by labels
    depths: np.ndarray
    heat: np.ndarray | None  # cells by the signs of their temperature, if they were corrected
    links: np.ndarray  # cells by neighbourhoods
    signs: Signs
    calibration: np.ndarray  # the probability that each calibration cell gave its true label
    doublet_signs: np.ndarray | None
    resemblance: float


def record(kind, task):
    options = inspect.unwrap(cc.tl.fit).__kwdefaults__
    model, _ = build_model(
        task.reference, **options | {"label_key": LABEL, "batch_key": task.batch_key, "ontology": "learned"}
    )
    query = find_values(task.query, role="query").paired_with(model.kind)
    batches = np.zeros(query.n_cells, np.intp)
    (fit, *_), predictor = fit_query(model, match_genes(model.genes, query.genes), query, batches, False, None)
    rows = np.sort(np.random.default_rng(0).permutation(query.n_cells)[:MOST_CELLS])
    block = read_rows(query, rows)
    read = fit.predictor.read(block, batches[rows])
    kept = (read.depths > 0) & (fit.predictor.space.depths(block) >= predictor.cuts[0])
    calibration = fit.reference.calibration
    return Record(
        task.name,
        kind,
        task.tissue,
        truth=pd.Index(model.labels).get_indexer(task.truth[rows][kept]),
        is_doublet=task.truth[rows][kept] == DOUBLET,
        views=np.array(read.views, np.float32)[:, kept].clip(-200, 200),
        depths=read.depths[kept],
        heat=None if fit.predictor.correction is None else fit.predictor.correction.heat[read.samples[kept]],
        links=read.links[kept],
        signs=fit.signs._replace(walk=None, cluster=None, means=None, expected=None),
        calibration=calibration.evidence.probabilities[np.arange(len(calibration)), calibration.truth],
        doublet_signs=None if read.doublet_signs is None else read.doublet_signs[kept],
        resemblance=fit.resemblance,
    )
