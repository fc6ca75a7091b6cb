"""Fit the constants in `cellconform/_tuned.py`, on all transfers and with each tissue left out in turn.

python benchmarks/tune.py DATA --write           fit the weights, and rewrite _tuned.py and left_out.json
python benchmarks/tune.py DATA --scan penalty    try a structural constant at half and twice its value

`wide.py --left-out` then judges each task with the constants that were fitted without its tissue.
"""

import json
import re
import warnings
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import command_line, show
from readings import record
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from tasks import suite
from variants import foreign, variants

from cellconform import _tuned
from cellconform._features import depth_tiers
from cellconform._shift import HEAT_SIGNS, VIEWS
from cellconform._trust import DOUBLET_SIGNS, SIGNS, novel_cells, unseen_log_odds, with_doublets
from cellconform._tuned import TUNED
from cellconform.conformal._guard import margin

LEFT_OUT = Path(__file__).with_name("left_out.json")
SUITES = "wide", "mixed", "main", "other"
KNOWN = "wide", "main", "other"  # real queries with known types alone
STRUCTURAL = (
    *("total_per_depth", "spread_floor", "penalty", "balancing", "own_genes", "own_axes"),
    *("neighbourhood_cells", "link_sharpness", "neighbour_share", "least_gain"),
)
# How much a query of each kind counts. Those that were made from a real one share its weight.
WEIGHTS = {
    "wide": 2,
    "mixed": 4,
    "main": 1,
    "other": 1,
    "hidden": 0.6,
    "sorted": 0.6,
    "small": 0.5,
    "coarse": 1,
    "shallow": 0.6,
}
UNSEEN_WEIGHT = 0.4  # of a query that has unseen cells, however few
DOUBLET_RATE = 0.05
ALPHA = 0.1
N_VIEWS = len(VIEWS)
# The prices and limits that settle the thresholds.
SIZE_PER_COVERAGE = 25  # a point of coverage below the rate is as bad as sets that are a quarter larger
MOST_FALSE = 0.01, 0.022  # of known cells, called novel: in real queries of known types, and beside unseen ones
MOST_SUSPECT = 0.065  # of the cells of real queries with known types alone
FOREIGN_CAUGHT = 0.8, 0.5  # the rest share some types with the reference, as unrelated tissues do


@contextmanager
def constants(values):
    before = dict(vars(TUNED))
    vars(TUNED).update(values)
    try:
        yield
    finally:
        vars(TUNED).update(before)


def queries(folder, with_variants=True):
    real = [(name, task) for name in SUITES for task in suite(folder, name) if task.tissue != "images"]
    if not with_variants:
        return real
    made = [variant for name, task in real if name != "mixed" for variant in variants(task)]
    return [*real, *made, *foreign([task for name, task in real if name == "wide"])]


def read_all(pairs):
    """Processes inherit the tasks, and the constants as they stand."""
    read_all.pairs = pairs
    with get_context("fork").Pool() as pool:
        return pool.map(_read_one, range(len(pairs)), chunksize=1)


def _read_one(number):
    return record(*read_all.pairs[number])


def probabilities(one, weights):
    """As the engine blends them, given the weights of the views and of the signs of the temperature."""
    if one.heat is None:
        return softmax(one.views[0], axis=1)
    return softmax(
        np.tensordot(weights[:N_VIEWS], one.views, 1) * np.exp(-one.heat @ weights[N_VIEWS:])[:, None], axis=1
    )


def fit_views(records):
    """The least log loss on cells of known types. A floor keeps the studies' own mislabelled cells from deciding."""
    used = [one for one in records if one.heat is not None and one.kind in WEIGHTS and one.kind != "hidden"]

    def loss(weights):
        total, slopes = 0, np.zeros(len(weights))
        for one in used:
            rows, errors = np.flatnonzero(one.truth >= 0), probabilities(one, weights)
            right, share = errors[rows, one.truth[rows]], WEIGHTS[one.kind] / len(rows)
            errors[rows, one.truth[rows]] -= 1
            per_cell = share * right / (right + 1e-4) * np.exp(-one.heat[rows] @ weights[N_VIEWS:])
            per_view = np.einsum("vij,ij->vi", one.views[:, rows], errors[rows]) * per_cell
            total -= share * np.log(right + 1e-4).sum()
            slopes += np.append(per_view.sum(axis=1), -(weights[:N_VIEWS] @ per_view) @ one.heat[rows])
        return total, slopes

    start = np.append(np.full(len(VIEWS), 0.4), np.zeros(len(HEAT_SIGNS)))
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x


def guarded_cost(one, chances, inflation):
    """The price of flat sets that keep the top label, under both the calibration and the guard."""
    others, truth = chances[one.truth >= 0], one.truth[one.truth >= 0]
    rows = np.arange(len(truth))
    others[rows, others.argmax(axis=1)] = np.inf
    ranked = np.sort(others, axis=None)
    sizes = np.maximum(np.arange(len(ranked), 0, -1) / len(rows), 1)
    limit = ranked[np.searchsorted(ranked.cumsum() * margin(inflation, sizes), ALPHA * len(rows))]
    sets = others >= min(limit, np.quantile(one.calibration, ALPHA))
    return np.log(sets.sum(axis=1).mean()) + SIZE_PER_COVERAGE * max(1 - ALPHA - sets[rows, truth].mean(), 0)


def fit_inflation(records, weights):
    """The margin with the least price on the real queries that have shifted."""
    shifted = [(one, probabilities(one, weights)) for one in records if one.kind in SUITES and one.heat is not None]
    grid = np.arange(1, 3.01, 0.05)
    costs = [sum(guarded_cost(*pair, each) for pair in shifted) for each in grid]
    # The price is flat near its least and moves in steps, so the least is taken of a smooth curve through it.
    return grid[np.polynomial.Polynomial.fit(np.log(grid), costs, 3)(np.log(grid)).argmin()]


def judged(one):
    """The cells on which the test for unseen types is fitted and scored."""
    return ~one.is_doublet & ~depth_tiers(one.depths)[1]


def logistic(tables, targets, weights, penalty):
    """The intercept and coefficients, with a penalty on those of the standardised signs."""
    table, weights = np.vstack(tables), np.concatenate(weights)
    scale = table.std(axis=0) + 1e-9
    fitted = LogisticRegression(C=1 / (penalty * weights.sum())).fit(table / scale, np.concatenate(targets), weights)
    return np.append(fitted.intercept_, fitted.coef_[0] / scale)


def fit_unseen(records):
    """Each neighbourhood counts as known and as unseen by the cells that are linked to it."""
    tables, targets, weights = [], [], []
    for one in (one for one in records if one.kind in WEIGHTS):
        unseen, known = (judged(one) & mark for mark in (one.truth < 0, one.truth >= 0))
        share = UNSEEN_WEIGHT * unseen.any()
        for target, cells, weight in (1, unseen, share), (0, known, 1 - share):
            tables.append(one.signs.table)
            targets.append(np.full(len(one.signs.table), target))
            weights.append(WEIGHTS[one.kind] * weight * (cells @ one.links) / max(cells.sum(), 0.03 * len(cells)))
    return logistic(tables, targets, weights, 1e-3)


def fit_doublets(records):
    used = [one for one in records if one.doublet_signs is not None and (one.kind in KNOWN or one.is_doublet.any())]
    rate = np.mean(np.concatenate([one.is_doublet for one in used]))
    weights = [np.where(one.is_doublet, DOUBLET_RATE / rate, 1) for one in used]
    return logistic([one.doublet_signs for one in used], [one.is_doublet for one in used], weights, 1e-5)


def named(prefix, signs, weights):
    return {f"{prefix}_{name}": weight for name, weight in zip(("intercept", *signs), weights, strict=True)}


def unseen_odds(one, weights):
    with constants(named("unseen", SIGNS, weights)):
        return one.links @ unseen_log_odds(one.signs, is_foreign=False)


def unseen_chances(one, unseen, doublet):
    """Of being unseen or a doublet, and the same with 0 for the cells that are likelier doublets."""
    chances = expit(unseen_odds(one, unseen))
    doubled = 0 if one.doublet_signs is None else expit(doublet[0] + one.doublet_signs @ doublet[1:])
    either, is_doublet = with_doublets(chances, doubled)
    return either[judged(one)], (either * ~is_doublet)[judged(one)]


def fit_thresholds(records, unseen, doublet):
    """Which cells are novel, which are suspect, and which queries are foreign."""
    scored = [(one, *unseen_chances(one, unseen, doublet)) for one in records if one.kind in WEIGHTS]

    def false_rates(odds):
        alone, beside = [], []
        with constants({"novel_odds": odds}):
            for one, _, chances in scored:
                is_known = one.truth[judged(one)] >= 0
                if one.kind in (*KNOWN, "mixed", "hidden"):
                    (alone if is_known.all() else beside).append(novel_cells(chances, ALPHA)[is_known].mean())
        return np.mean(alone), np.mean(beside)

    grid = np.geomspace(0.7, 6, 23)
    rates = np.array([false_rates(each) for each in grid]).T
    odds = min(np.interp(most, own, grid) for most, own in zip(MOST_FALSE, rates, strict=True))
    known = [chances for one, chances, _ in scored if one.kind in KNOWN]
    equal = np.concatenate([np.full(len(chances), 1 / len(chances)) for chances in known])
    suspect = np.quantile(np.concatenate(known), 1 - MOST_SUSPECT, weights=equal, method="inverted_cdf")
    below = np.quantile([one.resemblance for one in records if one.kind == "foreign"], FOREIGN_CAUGHT)
    return {"novel_odds": odds, "suspect_from": suspect, "foreign_below": below[0], "meaningless_below": below[1]}


def fit(records):
    views, unseen, doublet = fit_views(records), fit_unseen(records), fit_doublets(records)
    found = dict(
        zip([*(f"{view}_view" for view in VIEWS), *(f"per_{sign}" for sign in HEAT_SIGNS)], views, strict=True)
    )
    found |= named("unseen", SIGNS, unseen) | named("doublet", DOUBLET_SIGNS, doublet)
    found |= {"inflation": fit_inflation(records, views)} | fit_thresholds(records, unseen, doublet)
    return {name: round(float(value), 2) for name, value in found.items()}


def losses(records):
    """Accuracy on known types, and the log loss of the test for unseen ones, with each tissue left out in turn."""
    accuracy, unseen_loss = [], []
    for tissue in {one.tissue for one in records}:
        others = [one for one in records if one.tissue != tissue]
        views, unseen = fit_views(others), fit_unseen(others)
        for one in (one for one in records if one.tissue == tissue):
            accuracy.append(np.mean((probabilities(one, views).argmax(axis=1) == one.truth)[one.truth >= 0]))
            odds, is_unseen = unseen_odds(one, unseen)[judged(one)], one.truth[judged(one)] < 0
            unseen_loss.append(np.logaddexp(0, np.where(is_unseen, -odds, odds)).mean())
    return {"accuracy": np.mean(accuracy), "unseen log loss": np.mean(unseen_loss)}


def scan(folder, names):
    pairs = queries(folder, with_variants=False)
    rows = {"as they stand": losses(read_all(pairs))}
    for name in names or STRUCTURAL:
        for value in getattr(TUNED, name) / 2, getattr(TUNED, name) * 2:
            with constants({name: value}):
                rows[f"{name} = {value:g}"] = losses(read_all(pairs))
    show("Structural constants on the real transfers", rows)


def write(values, left_out):
    path = Path(_tuned.__file__)
    text = path.read_text(encoding="utf-8")
    for name, value in values.items():
        text = re.sub(rf"(?m)^(    {name}: float = )\S+", rf"\g<1>{value:g}", text)
    path.write_text(text, encoding="utf-8")
    lines = ",\n".join(f"{json.dumps(tissue)}: {json.dumps(own)}" for tissue, own in left_out.items())
    LEFT_OUT.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def main():
    parser = command_line(__doc__)
    parser.add_argument("--write", action="store_true", help="save the fitted constants")
    parser.add_argument("--scan", nargs="*", choices=STRUCTURAL, metavar="NAME", help="all of them, if none is named")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.scan is not None:
        return scan(args.folder, args.scan)
    records = read_all(queries(args.folder))
    tissues = sorted({one.tissue for one in records})
    values, left_out = fit(records), {name: fit([one for one in records if one.tissue != name]) for name in tissues}
    rows = {
        name: {"all": value} | {tissue: own[name] for tissue, own in left_out.items()} for name, value in values.items()
    }
    show(f"Fitted on {len(records)} queries, and without each tissue", rows)
    if args.write:
        write(values, left_out)


if __name__ == "__main__":
    main()
