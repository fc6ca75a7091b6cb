"""Several references against the best single one, nested labels, profiles, the audit, and the Census's sample."""

import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from common import average, command_line, show
from scipy import sparse

import cellconform as cc
from cellconform._inputs import join_samples

LABEL = "cell_type"
# What each label means, model-labelled and for scoring only. A path runs from coarse to fine.
MEANINGS = {
    "T/CD4": "CD4 T cells, T_CD4, cd4nc, CD4 T",
    "T/CD4/naive": "Naive CD4 T, CD4 Naive T, T.CD4.Naive",
    "T/CD4/memory": "Memory CD4 T, CD4 Memory T, T.CD4.Memory",
    "T/CD8": "CD8 T, CD8 T cells, T_CD8, T.CD8.Memory, T.CD8.Naive",
    "T/other": "T activated, MAIT, T.gd.Vd2, T.gd.non.Vd2",
    "NK": "NK, NK cells",
    "B": "B, B cells, bmem, B.Naive, B.Memory, Plasmablasts",
    "B/activated": "B Activated",
    "myeloid/CD14": "CD14+ Mono, CD14 Mono, CD14+ Monocytes, Mono_CD14, monoc, Monocytes.C",
    "myeloid/CD16": "FCGR3A+ Mono, CD16 Mono, FCGR3A+ Monocytes, Mono_CD16, mononc, CD16+ Mono, Monocytes.NC.I",
    "myeloid/DC": "DC, Dendritic cells, mDCs",
    "myeloid/DC/plasmacytoid": "pDC, pDCs",
    "platelet": "Platelet, Mk, MK, Megakaryocytes",
    "gamma": "Gamma/PP",
    "stellate": "mesenchymal",
    "stellate/activated": "activated_stellate",
    "stellate/quiescent": "quiescent_stellate",
}
MEANING = {label: path for path, labels in MEANINGS.items() for label in labels.split(", ")}
# Files in one tuple share cells, so none is a reference for another.
TISSUES = {
    "blood": [("pbmc3k",), ("pbmc_kang_donors", "pbmc_kang_ifnb"), ("pbmc_symphony_3tech",), ("pbmc_onek1k_40donors",)],
    "pancreas": [
        ("pancreas_baron_human", "pancreas_multi"),
        ("pancreas_xin",),
        ("pancreas_wang",),
        ("pancreas_lawlor_enge",),
    ],
}
# Mouse cortex in broad classes, also model-labelled, by how a label begins.
CORTEX = ["cortex_zeisel", "cortex_snareseq_nuclei", "mop_10x_fine", "cortex_svz_seqfishplus", "mpfc_starmap"]
CLASSES = {
    "excitatory": r"E\d|L\d|eL|S1Pyr|Excit",
    "inhibitory": "In[PSVNt]|Pvalb|Sst|SST|Vip|VIP|Lamp5",
    "astrocyte": "Ast",
    "oligodendrocyte": "Oli",
    "microglia": "Mic|Macro|Mgl",
    "endothelial": "Endo|Vend",
    "OPC": "OPC",
}


def load(folder, name):
    return ad.read_h5ad(folder / f"{name}.h5ad")


def meaning(label):
    return MEANING.get(label, label.lower())


def is_within(fine, coarse):
    return f"{fine}/".startswith(f"{coarse}/")


def score(query, truth, scored):
    """A label is right if it means the query's own or something finer. A set covers with a broader one too."""
    sets = cc.get.sets(query)[scored]
    own, true = [meaning(label) for label in sets], truth[scored]
    right = pd.DataFrame({path: [is_within(label, path) for label in own] for path in set(true)}).T.loc[true]
    broader = pd.DataFrame({path: [is_within(path, label) for label in own] for path in set(true)}).T.loc[true]
    right, top = right.to_numpy(), cc.get.probabilities(query)[scored].to_numpy().argmax(axis=1)
    return {
        "accuracy": right[np.arange(len(top)), top].mean(),
        "coverage": ((right | broader.to_numpy()) & sets.to_numpy()).any(axis=1).mean(),
        "size": sets.sum(axis=1).mean(),
        "labels": len(own),
        "twice": len(own) - len(set(own)),
    }


def outer_join(studies):
    """The studies as one object of counts, or values in proportion to them, with zeros for unmeasured genes."""
    return join_samples({str(at): study for at, study in enumerate(studies)}, "study")


def compare(query, others, seeds):
    """Query cells are scored if any of the references has their type."""
    truth = query.obs[LABEL].map(meaning).to_numpy(object)
    known = {meaning(label) for cells in others for label in cells.obs[LABEL].unique()}
    scored = np.array([any(is_within(label, path) for label in known) for path in truth])

    def run(reference, **options):
        results = (cc.tl.annotate(query, reference, label_key=LABEL, copy=True, rng=seed, **options) for seed in seeds)
        return average(score(result, truth, scored) for result in results)

    singles, listed = [run(cells)["accuracy"] for cells in others], run(others)
    joined = run(outer_join(others), batch_key="study")["accuracy"]
    gain = listed["accuracy"] - max(singles)
    return {"best single": max(singles), "mean single": np.mean(singles), "joined": joined, "gain": gain, **listed}


def lists(folder, seeds):
    rows = {}
    for groups in TISSUES.values():
        files = {name: load(folder, name) for group in groups for name in group}
        for group in groups:
            others = [cells for name, cells in files.items() if name not in group]
            rows |= {name: compare(files[name], others, seeds) for name in group}
    show("Each study from all the others", rows, ["mean", "min"])


def cortex(folder, seeds):
    """Lists that had no part in the design of merging."""

    def in_classes(cells):
        found = {label: name for label in set(cells.obs[LABEL]) for name in CLASSES if re.match(CLASSES[name], label)}
        cells.obs[LABEL] = cells.obs[LABEL].astype(str).map(found)
        cells = cells[cells.obs[LABEL].notna()]
        return cells[np.sort(np.random.default_rng(0).permutation(cells.n_obs)[:3000])].copy()

    files = {name: in_classes(load(folder, name)) for name in CORTEX}
    rows = {name: compare(files[name], [files[other] for other in files if other != name], seeds) for name in files}
    show("Each study of cortex from all the others", rows, ["mean", "min"])


def nested(folder, seeds):
    muris = load(folder, "tabula_muris_facs_subsample")
    is_query = muris.obs["batch"].isin(["fat", "heart", "muscle"])
    reference = muris[~is_query].copy()
    query = muris[is_query & muris.obs[LABEL].isin(reference.obs[LABEL])].copy()

    def run(seed):
        cc.tl.annotate(query, reference, label_key=LABEL, rng=seed)
        sets = cc.get.sets(query)
        own = np.mean([label in sets and sets.loc[cell, label] for cell, label in query.obs[LABEL].items()])
        return {**cc.tl.evaluate(query, LABEL).loc[0, ["accuracy", "coverage", "size"]], "the label itself": own}

    show("Fat, heart and muscle from the other tissues", {"muris": average(map(run, seeds))})


def profiles(folder, seeds):
    def lineage(label):
        return meaning(label).partition("/")[0]

    def run(query, table, seed):
        cc.tl.annotate(query, cc.references.from_profiles(table, rng=seed), rng=seed)
        truth, top = (query.obs[key].astype(str) for key in (LABEL, "conformal_prediction"))
        found = score(query, truth.map(meaning).to_numpy(object), np.ones(len(truth), dtype=bool))
        return {"lineage": np.mean(truth.map(lineage) == top.map(lineage)), "coverage": found["coverage"]}

    query, tables = load(folder, "pbmc3k"), sorted((folder / "profiles").glob("*.csv.gz"))
    show("pbmc3k from profiles", {table.name: average(run(query, table, seed) for seed in seeds) for table in tables})


def audit(folder, seeds):
    def run(cells, seed):
        rng, labels = np.random.default_rng(seed), cells.obs[LABEL].cat
        swapped, n_labels = rng.random(cells.n_obs) < 0.04, len(labels.categories)
        codes = (labels.codes + swapped * rng.integers(1, n_labels, cells.n_obs)) % n_labels
        cells.obs["noisy"] = pd.Categorical.from_codes(codes, labels.categories)
        cc.tl.audit(cells, "noisy", rng=seed)
        return {
            "found": cells.obs["audit_suspect"][swapped].mean(),
            "flagged": cells.obs["audit_suspect"][~swapped].mean(),
        }

    names = ["pbmc3k", "pbmc_kang_donors", "pancreas_baron_human", "marrow_vangalen_healthy"]
    names += ["mpfc_starmap", "cortex_zeisel"]
    show("4% of labels swapped", {name: average(run(load(folder, name), seed) for seed in seeds) for name in names})


def census(folder, seeds):
    """Needs the extra `census`. The stores are local."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from census_store import write_store

    healthy = {"tissue_general": "blood", "disease": "normal", "is_primary_data": True}
    names = ["pbmc_kang_donors", "pbmc_kang_ifnb", "pbmc_symphony_3tech", "pbmc_onek1k_40donors"]
    cells, query = outer_join([load(folder, name) for name in names]), load(folder, "pbmc3k")
    obs = pd.DataFrame({LABEL: cells.obs[LABEL], "dataset_id": cells.obs["study"], "donor_id": cells.obs["batch"]})
    var = pd.DataFrame({"feature_id": cells.var_names, "feature_name": cells.var_names})
    with tempfile.TemporaryDirectory() as scratch:
        with tempfile.TemporaryDirectory() as store:
            uri = write_store(Path(store, "soma"), obs.astype(str).assign(**healthy), cells.X, var)
            first = cc.tl.annotate(query, cc.references.census("blood", uri=uri, cache=scratch), copy=True)
        again = cc.tl.annotate(query, cc.references.census("blood", uri=uri, cache=scratch), copy=True)
        truth = query.obs[LABEL].map(meaning).to_numpy(object), np.ones(query.n_obs, dtype=bool)
        show(
            "pbmc3k from four studies", {"from the store": score(first, *truth), "from the cache": score(again, *truth)}
        )

        # Ten million cells of 200 datasets, 4,000 donors and 300 types, each with one count.
        n_rows, rng = 10_000_000, np.random.default_rng(0)
        donors = np.sort(rng.integers(4000, size=n_rows))
        codes = {
            "dataset_id": donors // 20,
            "donor_id": donors,
            LABEL: (donors // 20 + rng.geometric(0.1, n_rows)) % 300,
        }
        obs = pd.DataFrame({name: pd.Categorical(own).rename_categories(str) for name, own in codes.items()})
        obs = obs.assign(**healthy).astype({"tissue_general": "category", "disease": "category"})
        counts = sparse.csr_array((np.ones(n_rows), np.arange(n_rows) % 100, np.arange(n_rows + 1)))
        uri = write_store(Path(scratch, "soma"), obs, counts, var[:100])
        taken = subprocess.run([sys.executable, "-c", TIMED, uri, scratch], capture_output=True, text=True, check=True)
        show(
            "A sample of ten million cells",
            {"census": dict(zip(["seconds", "CPU seconds", "GB"], map(float, taken.stdout.split()), strict=True))},
        )


# VmHWM is a process's own peak, whatever its parent's was.
TIMED = """
import sys, time, cellconform as cc
start = time.perf_counter()
cc.references.census("blood", uri=sys.argv[1], cache=sys.argv[2])
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6
print(time.perf_counter() - start, time.process_time(), peak)
"""


def main():
    parts = {part.__name__: part for part in (lists, cortex, nested, profiles, audit, census)}
    parser = command_line(__doc__, seeds=3)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        parts[name](arguments.folder, range(arguments.seeds))


if __name__ == "__main__":
    main()
