"""Do 50 labels from the review queue teach as much as 100 labels of random cells, and do they name unseen types?

Reviewed cells keep their labels, so accuracy is given for all cells, and for the rest: those that neither arm labelled.
"""

import numpy as np
import pandas as pd
from common import add_task_choices, average, command_line, show
from tasks import suite
from tools import cellconform
from transfer import covered

import cellconform as cc

SHIFTED = "condition/control|section/BZ5|study/kang-to-3k"
N_QUEUED, N_RANDOM = 50, 100
FEWEST_ANSWERS = 5


def measure(task, seed, **options):
    first = task.fresh()
    correct = {"before": cellconform(first, rng=seed, **options)[0] == task.truth}
    picks = {
        f"{N_QUEUED} queued": first.query.obs_names.isin(cc.tl.review_queue(first.query, N_QUEUED)),
        f"{N_RANDOM} random": np.random.default_rng(seed).permutation(len(task.truth)) < N_RANDOM,
    }
    for arm, picked in picks.items():
        again = task.fresh()
        again.query.obs["expert"] = pd.Categorical(np.where(picked, task.truth, None))
        correct[arm] = cellconform(again, reviewed_key="expert", rng=seed, **options)[0] == task.truth
    scored = {"all": slice(None), "rest": ~np.logical_or(*picks.values())}
    return {f"{name}: {arm}": hits[cells].mean() for name, cells in scored.items() for arm, hits in correct.items()}


def measure_naming(task, seed, **options):
    """On the unlabelled cells: those of unseen types that got enough answers, and those of known types."""
    first, again = task.fresh(), task.fresh()
    _, before = cellconform(first, rng=seed, **options)
    picked = first.query.obs_names.isin(cc.tl.review_queue(first.query, N_QUEUED))
    again.query.obs["expert"] = pd.Categorical(np.where(picked, task.truth, None))
    _, after = cellconform(again, reviewed_key="expert", rng=seed, **options)
    answers, is_known = pd.Series(task.truth[picked]).value_counts(), np.isin(task.truth, before.columns)
    new, known = np.isin(task.truth, answers.index[answers >= FEWEST_ANSWERS]) & ~is_known & ~picked, is_known & ~picked
    hits = pd.DataFrame(
        {"named": again.query.obs["conformal_cell_type"].to_numpy() == task.truth, "in": covered(after, task.truth)}
    )
    return {
        "new named": hits["named"][new].mean(),
        "new covered": hits["in"][new].mean(),
        "known covered": hits["in"][known].mean(),
        "known size before": before[known].sum(axis=1).mean(),
        "known size after": after[known].sum(axis=1).mean(),
    }


def main():
    parser = command_line(__doc__, seeds=10)
    add_task_choices(parser)
    args = parser.parse_args()
    only = args.only or {"main": SHIFTED, "other": "depth/zeisel|region/|muris-to-mpfc"}.get(args.suite, "")
    score = measure_naming if args.suite == "mixed" else measure
    rows = {
        task.name: average(score(task, seed, **dict(args.set)) for seed in range(args.seeds))
        for task in suite(args.folder, args.suite, only)
    }
    show(f"After review, {args.seeds} seed(s)", rows, ["mean"])


if __name__ == "__main__":
    main()
