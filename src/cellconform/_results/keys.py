"""Every key of a result. Those in `.obs` and `.obsm` are stored behind the user's prefix."""

FORMAT_VERSION = 2

PREDICTION = "prediction"
LABEL = "label"
ANCESTOR = "ancestor"
TERM = "term"
SET = "set"
SIZE = "size"
CONFIDENCE = "confidence"
CREDIBILITY = "credibility"
NOVELTY_PVALUE = "novelty_pvalue"
STATUS = "status"
REASON = "reason"
NOVEL_GROUP = "novel_group"
OPTIONAL = (NOVELTY_PVALUE, REASON, NOVEL_GROUP)  # format 1 has no reasons, and only `annotate` looks for novel cells
OBS = (
    PREDICTION,
    LABEL,
    ANCESTOR,
    TERM,
    SET,
    SIZE,
    CONFIDENCE,
    CREDIBILITY,
    NOVELTY_PVALUE,
    STATUS,
    REASON,
    NOVEL_GROUP,
)
# Since format 2, with a pair of columns for each level.
CELL_TYPE = "cell_type"
RESOLVED = "resolved"
ANY_LEVEL_COLUMN = r"(cell_type|resolved|level_\d+(_score)?)"
UNRESOLVED = "unresolved"
CUT = "cut"
REVIEWED = "reviewed"
CUT_COLUMNS = "cellconform_cuts"  # in .uns, without a prefix: the names in each column that `cut` was asked to add

PROBABILITIES = "probabilities"
PVALUES = "pvalues"
SETS = "sets"
STRANGENESS = "strangeness"
BLANK = "blank"
PINNED = "pinned"
POOR = "poor"
DOUBLET = "doublet"
CHECKED = "checked"
UNSEEN = "unseen"
STRATA = "strata"
PER_CELL = (BLANK, PINNED, POOR, DOUBLET, CHECKED, UNSEEN, STRATA)  # one column each, named as the evidence's fields
OBSM = (PROBABILITIES, PVALUES, SETS, STRANGENESS, *PER_CELL)
EMBEDDINGS = ("", "umap", "tsne")

VERSION = "format_version"
PACKAGE_VERSION = "cellconform_version"
LABELS = "labels"
HIERARCHY = "hierarchy"
PARAMS = "params"
THRESHOLDS = "thresholds"
DIAGNOSTICS = "diagnostics"
GUARANTEE = "guarantee"
CALIBRATION = "calibration"
MOVED = "moved"
EXTRA = "extra"
EXTRA_OBSM = "extra_obsm"
EMBEDDED = "embedded"

# Within the extras, which only `annotate` writes.
GENES = "genes"
MERGED = "merged_labels"
FEATURE_WEIGHTS = "feature_weights"
FEATURE_GROUPS = "feature_groups"
NOVEL_GENES = "novel_genes"

CONFIDENT = "confident"
AMBIGUOUS = "ambiguous"
INCONCLUSIVE = "inconclusive"
NOVEL = "novel"
STATUS_MEANINGS = {
    CONFIDENT: "one label is left, and nothing speaks against it",
    AMBIGUOUS: "several labels are left, or one that is in doubt",
    INCONCLUSIVE: "the data do not narrow it down",
    NOVEL: "unlike anything in the reference",
}
STATUSES = tuple(STATUS_MEANINGS)
UNFAMILIAR = "unfamiliar"
# In the order of `conformal.Reason`.
REASONS = (
    "",
    "close call",
    "several labels",
    "no label fits",
    UNFAMILIAR,
    "unlike the reference",
    "doublet",
    "few counts",
)

SUSPECT = "suspect"  # of an audit, beside its LABEL

# The kinds of limits on a proportion.
INTERVAL = "confidence interval"
RANGE = "estimated range"


def prefixed(key: str, name: str) -> str:
    """The name of an entry in `.obs` or `.obsm`."""
    return f"{key}_{name}"


def level(number: int) -> str:
    """The column with each cell's group at a level, counted from 1."""
    return f"level_{number}"


def level_score(number: int) -> str:
    """The column with that group's probability."""
    return f"level_{number}_score"


def level_columns(n_levels: int) -> tuple[str, ...]:
    """All the columns that come from so many levels."""
    pairs = (name(number) for number in range(1, n_levels + 1) for name in (level, level_score))
    return (CELL_TYPE, RESOLVED, *pairs)


def embedding(key: str, name: str) -> str:
    """The entry in `.obsm` for one of `EMBEDDINGS`."""
    return f"X_{key}_{name}" if name else f"X_{key}"


def colors(column: str) -> str:
    """Where scanpy looks in `.uns` for the colours of a column."""
    return f"{column}_colors"
