"""How well `cc.ontology.match` gives terms to published labels, and the fit of its weights.

Usage: python benchmarks/matching.py DATA_FOLDER [--fit] [--left-out] [--misses] [OTHER.csv]

--fit rewrites src/cellconform/ontology/_weights.py from terms/curated.csv and the model-labelled lists.
--left-out also scores each tissue with weights that were fitted without it. OTHER.csv, with the columns of
curated.csv, is only scored. --misses prints the faults of the last row.
"""

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from tasks import load_terms

import cellconform as cc
from cellconform.ontology import _weights
from cellconform.ontology._sources import load_vocabulary
from cellconform.ontology._suggest import weigh

ONTOLOGY = load_vocabulary("cl")
PENALTY = 0.15

# References of one tissue share labels, so they are left out together. The first pattern that fits a name counts.
TISSUES = (
    "intestine",
    "lung",
    "kidney",
    "tonsil|lymph|spleen",
    "heart|muscle",
    "hippocampus|cortex",
    "liver|pancrea|islet",
    "adipose|skin",
    "",
)


def curated(folder):
    rows = pd.read_csv(folder / "terms" / "curated.csv", keep_default_na=False)
    tissue_of = {name: next(t for t in TISSUES if re.search(t, name.lower())) for name in set(rows["reference"])}
    return rows.assign(tissue=rows["reference"].map(tissue_of))


def model_labelled(folder):
    """Labels in the style of published atlases, which are fitted on too. An empty term says that none is named."""
    listed = pd.read_csv(Path(__file__).with_name("model_labelled_terms.csv"), keep_default_na=False)
    shared = [
        (name, label, term, True)
        for name in ("pbmc", "pancreas", "ileum")
        for label, term in load_terms(folder, name).items()
    ]
    rows = pd.concat([listed, pd.DataFrame(shared, columns=listed.columns)], ignore_index=True)
    return rows.assign(term=[ONTOLOGY.find(term)[0] for term in rows["term"]], reference="listed " + rows["reference"])


def steps_up(lower, upper):
    level, steps = {lower} & ONTOLOGY.names.keys(), 0
    while level and upper not in level:
        level, steps = {parent for term in level for parent in ONTOLOGY.parents[term]}, steps + 1
    return steps if level else np.inf


def distance(term, row):
    """Steps from the listed term, or infinity for a false one. One below it is true unless the listed one is exact."""
    return min(steps_up(row.term, term), np.inf if row.exact else steps_up(term, row.term))


def score(rows):
    found = []
    for _, listed in rows.groupby("reference"):
        table = cc.ontology.match(listed["label"]).set_index("label")
        for row in listed.itertuples():
            term, suggested = table.loc[row.label, ["term", "suggested_terms"]]
            found.append((row.Index, term, distance(term or next(iter(suggested), ""), row)))
    return rows.join(pd.DataFrame(found, columns=["row", "applied", "steps"]).set_index("row"))


def figures(scored):
    steps = scored.loc[scored["applied"] != "", "steps"]
    return {
        "labels": len(scored),
        "given a term": len(steps) / len(scored),
        "of those, true": np.isfinite(steps).mean(),
        "within two steps": (steps <= 2).mean(),
        "term or suggestion within two": (scored["steps"] <= 2).mean(),
    }


def examples(rows, weights):
    """For each label: its candidates' features, which of them or "none" is right, and the label's weight."""
    repeats = Counter(rows["label"].str.strip("0123456789_ "))
    for _, listed in rows.groupby("reference"):
        own = [ONTOLOGY.find(label)[0] for label in listed["label"]]
        unnamed = listed[[not term for term in own]]
        weighed = weigh(list(unnamed["label"]), ONTOLOGY, [term for term in own if term], weights)
        for row, candidates in zip(unnamed.itertuples(), weighed, strict=True):
            if candidates.terms and row.term != "CL:0000000":
                steps = np.array([distance(term, row) for term in candidates.terms], float)
                steps[candidates.features["needlessly narrow"]] = np.inf  # curators often know more than the label says
                is_right = np.isfinite(steps) & (steps <= steps.min() + 1)
                yield (
                    pd.DataFrame(candidates.features, dtype=float),
                    np.append(is_right, not is_right.any()),
                    1 / repeats[row.label.strip("0123456789_ ")],
                )


def loss(weights, features, owner, is_right, counts):
    """`features` has a row for each candidate of each label, its `owner`, and a row of zeros for "none"."""
    odds = np.exp(features @ weights)
    total, right = np.bincount(owner, odds), np.bincount(owner, odds * is_right)
    pull = counts[owner] * odds * (1 / total[owner] - is_right / right[owner])
    return PENALTY * weights @ weights / 2 + counts @ np.log(total / right), PENALTY * weights + pull @ features


def fit(rows):
    """Maximise the likelihood. The features of the context depend on the weights, so this takes several rounds."""
    weights = defaultdict(float)
    for _ in range(3):
        tables, is_right, counts = zip(*examples(rows, weights), strict=True)
        names = list(tables[0].columns)
        features = np.vstack([part for table in tables for part in (table.to_numpy(), np.zeros(len(names)))])
        owner = np.repeat(np.arange(len(tables)), [len(right) for right in is_right])
        arguments = (features, owner, np.concatenate(is_right), np.array(counts))
        found = minimize(loss, [weights[name] for name in names], arguments, jac=True, method="L-BFGS-B")
        weights = dict(zip(names, found.x.round(2).tolist(), strict=True))
    _weights.WEIGHTS.update(weights)


def save_weights():
    lines = "".join(f'    "{name}": {weight},\n' for name, weight in _weights.WEIGHTS.items())
    heading = (
        '"""Log-odds that a label means a term, for each feature of the pair. `benchmarks/matching.py` fits them."""'
    )
    Path(_weights.__file__).write_text(f"{heading}\n\nWEIGHTS = {{\n{lines}}}\n")


def left_out(rows, listed):
    """Score each tissue with weights that were fitted on the others."""
    for tissue, own in rows.groupby("tissue"):
        fit(pd.concat([rows[rows["tissue"] != tissue], listed]))
        yield score(own)


def main(folder, *flags):
    rows, listed = curated(Path(folder)), model_labelled(Path(folder))
    if "--fit" in flags:
        fit(pd.concat([rows, listed]))
        save_weights()
    parts = {"fitted": score(rows)}
    for table in (flag for flag in flags if flag.endswith(".csv")):
        parts[table] = score(pd.read_csv(table, keep_default_na=False))
    if "--left-out" in flags:
        parts["tissues left out"] = pd.concat(left_out(rows, listed))
    if "--misses" in flags:
        *_, last = parts.values()
        for row in last[(last["applied"] != "") & (last["steps"] > 2)].drop_duplicates("label").itertuples():
            print(f"{row.label}: {ONTOLOGY.names[row.applied]}, {row.steps} from {ONTOLOGY.names.get(row.term)}")
    print(pd.DataFrame({name: figures(scored) for name, scored in parts.items()}).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
