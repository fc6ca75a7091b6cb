"""The engine's tuned constants. `benchmarks/tune.py` fits or scans them, and rewrites the numbers in this file."""

from dataclasses import dataclass


@dataclass
class Tuned:
    """The constants, stage by stage."""

    # Genes and classifier.
    total_per_depth: float = 4  # cells are normalised to so many times the median depth
    spread_floor: float = 2  # added to each gene's spread, in mean spreads, so that rarely seen genes do not dominate
    penalty: float = 0.3  # of the logit; cross-validation would pick a weaker one than suits a new dataset
    balancing: float = 0.5  # a type weighs as its share to the power of 1 minus this

    # The query's neighbourhoods, and the correction.
    own_genes: float = 600  # variable genes of the query, beside the reference's markers
    own_axes: float = 20
    neighbourhood_cells: float = 10
    link_sharpness: float = 2.5
    neighbour_share: float = 0.65  # of a cell's label while the offsets are fitted
    least_gain: float = 0.3

    # The weights of four views of a shifted cell.
    classifier_view: float = 0.74
    neighbour_view: float = 0.43
    discriminant_view: float = 0.16
    presence_view: float = 1.12

    # The guard. The logarithm of a shifted sample's temperature rises where its correction is both large and
    # dependent on neighbours, for shallow cells, and with the sharpening that the reference asked for.
    per_unsettled: float = 4.92
    per_shallow: float = 0.26
    per_sharpening: float = 0.41
    inflation: float = 1.95  # a margin on the misses that the guard expects of sets of one label

    # The log odds that a cell's type is not in the reference: `_trust/_signs.py` has the signs.
    unseen_intercept: float = -2.73
    unseen_displaced: float = 1.44
    unseen_echoed: float = -1.4
    unseen_misfit: float = 0.29
    unseen_extra: float = 0.82
    unseen_lost: float = 1.06
    unseen_outshone: float = 2.18
    unseen_leaning: float = 10.51
    unseen_logits: float = 1.27
    unseen_disputed: float = 1.06
    unseen_support: float = 0.86
    novel_odds: float = 1.65  # a factor on those odds, since some cells that the fit took as known truly were not
    suspect_from: float = 0.34  # the probability of being unseen from which a cell is not confident
    foreign_below: float = 0.32  # with less resemblance to the reference, no cell of a query is confident
    meaningless_below: float = 0.22  # and with less than this, no label is ruled out

    # The log odds that a cell is a doublet of two types.
    doublet_intercept: float = -4.48
    doublet_excess: float = 1.94
    doublet_breadth: float = 5.7

    def group(self, prefix: str, names: tuple[str, ...], suffix: str = "") -> list[float]:
        """The constants that go with a list of signs or views."""
        return [getattr(self, f"{prefix}{name}{suffix}") for name in names]


TUNED = Tuned()
