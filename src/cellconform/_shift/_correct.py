"""What a sample shows of a query, and the correction that follows for all its cells."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import Array, group_means, one_hot, softmax, unit
from .._features import BatchMapping, GeneSpace, TypeProfiles
from .._random import stream
from .._sparse import Rows, combined_rows, moved_rows
from .._tuned import TUNED
from ..classifiers import Linear, TrainedClassifier
from ._align import Aligner, Alignment
from ._neighbourhoods import Neighbourhoods
from ._samples import Samples
from ._strengths import Strengths

FEWEST_CELLS = 31  # fewer cannot tell a batch effect from what they are
VIEWS = "classifier", "neighbour", "discriminant", "presence"
HEAT_SIGNS = "unsettled", "shallow", "sharpening"
_HARDENING = 3
_VIEW_FLOOR = 0.01  # the query's own views may argue against a label, but not rule it out
_SHRINKAGE = 0.05
_RARE = 0.2  # of an equal share; a rarer type may be there without a neighbourhood of its own


@dataclass(frozen=True, eq=False)
class Correction:
    """An offset, a gain and `HEAT_SIGNS` for each sample, the mapping onto Harmony's atlas, and the query's own views.

    `moved` is the share of probability that each sample's correction moves to other labels. `strengths` fits the
    offsets to each neighbourhood.
    `consensus` has each neighbourhood's mean probabilities. `discriminant` was taught the predicted labels on the
    query's own axes, and so moves the borders between types into the gaps between its clusters. `presence` is low
    for the labels that only collect other types' doubt, and would with none of the offset or twice it.
    """

    offsets: Array
    gains: Array
    moved: Array
    heat: Array
    mapping: BatchMapping | None
    strengths: Strengths
    consensus: Array
    discriminant: Linear
    presence: Array

    def apply(self, cells: Rows, samples: Array) -> Rows:
        """Scaled cells, corrected."""
        return moved_rows(cells, self.offsets, self.gains, samples)

    def views(self, logits: Array, samples: Array, scores: Array, links: sparse.csr_array) -> list[Array]:
        """The logits of each of `VIEWS`, given the classifier's for the corrected cells."""
        own = links @ self.consensus, softmax(self.discriminant(scores))
        floored = (np.log(view + np.float32(_VIEW_FLOOR)) for view in own)
        logits = self.gains[samples, None] * logits + self.strengths(samples, links)
        return [logits, *floored, np.broadcast_to(self.presence, logits.shape)]

    def blend(self, views: list[Array], samples: Array) -> Array:
        """One table of logits."""
        return np.tensordot(TUNED.group("", VIEWS, "_view"), views, 1) / self.temperatures[samples, None]

    @property
    def temperatures(self) -> Array:
        """Each sample's."""
        return np.exp(self.heat @ TUNED.group("per_", HEAT_SIGNS))


class Survey(NamedTuple):
    """The sampled cells in the query's own terms, and the correction that they suggest.

    `codes` are the cells' samples, and `pooling` (neighbourhoods by cells) takes their means, over `sizes` cells.
    `dissent` is the share of them on which the classifier and the logit on genes disagree.
    """

    space: GeneSpace
    directions: Rows
    samples: Samples
    codes: Array
    neighbourhoods: Neighbourhoods
    links: sparse.csr_array
    pooling: sparse.csr_array
    sizes: Array
    alignment: Alignment
    logits: Array
    correction: Correction
    resemblance: float
    dissent: float


def survey_query(
    trained: TrainedClassifier,
    values: Any,
    batches: Array,
    n_batches: int,
    usual_depth: float,
    seed: int,
    n_odd: int = 0,
) -> Survey:
    """Find the neighbourhoods of sampled cells, and align them with the reference.

    The last `n_odd` were picked for being odd. They count in full, or a rare type would drown among its neighbours.
    """
    is_odd = np.arange(len(batches)) >= len(batches) - n_odd
    space = trained.space.with_own_genes(values)
    levels, depths = space.levels(values)
    cells, directions = space.centred(levels), space.directions(levels)
    neighbourhoods = Neighbourhoods.of(directions, batches, is_odd, stream(seed, "neighbourhoods"))
    scores = neighbourhoods.scores(directions)
    links = neighbourhoods.links(scores)
    sizes = links.sum(axis=0)
    pooling = sparse.csr_array(links.T / sizes[:, None])

    def with_neighbours(logits: Array) -> Array:
        # A single cell's doubt would read as a mixture of types, and drag a sorted sample toward those that it lacks.
        return _HARDENING * (logits + np.float32(TUNED.neighbour_share) * (links @ (pooling @ logits) - logits))

    align, as_one = Aligner(trained, cells), np.zeros(len(cells), np.intp)
    common, alone = (align(as_one, 1, sharpen)[1] for sharpen in (with_neighbours, lambda logits: logits))
    labellings = [softmax(with_neighbours(common)), softmax(_HARDENING * common)]
    samples = Samples.of(labellings, align.on_types, trained.profiles.means, batches, n_batches, usual_depth)
    codes = samples(batches, depths)
    alignment, aligned = align(codes, len(samples), with_neighbours, common)

    resemblance, before = (
        _resemblance(combined_rows(pooling, cells), trained.profiles),
        softmax(trained.predict(cells, codes)[0].logits),
    )
    offsets, gains, mapping = alignment.offsets(cells, trained.profiles.means), alignment.gains, None
    cells = moved_rows(cells, offsets, gains, codes)
    along_axes, on_genes = multiplied = trained.multiply(cells)
    if (atlas := trained.embedding.atlas) is not None:
        mapping = atlas.mapping(along_axes, codes, len(samples))
    logits = (gains[codes, None] * trained.predict(cells, codes, mapping, multiplied)[0].logits).astype(np.float32)
    dissent = float(np.mean(logits.argmax(axis=1) != (on_genes + trained.gene_logit.bias).argmax(axis=1)))

    differences = softmax(logits) - before, softmax(common) - softmax(alone)
    changes = [np.abs(change).sum(axis=1) / 2 for change in differences]
    moved, by_neighbours = group_means(np.column_stack(changes), one_hot(codes, len(samples))).T
    heat = np.column_stack(
        [
            moved * by_neighbours,  # a large correction is safe where single cells and neighbourhoods lead to the same
            np.arange(len(samples)) % 2,
            np.full(len(samples), np.log(trained.inverse_temperature)),
        ]
    )
    strengths = Strengths.of(trained, cells, softmax(with_neighbours(aligned)), offsets, gains, codes, pooling)
    logits += strengths(codes, links)
    after = softmax(logits)
    consensus = pooling @ after
    # An offset that is a little off hands one type's cells to its sibling, and that must not read as its absence.
    otherwise = (pooling @ softmax(logits + sign * strengths.slopes[codes]) for sign in (-1, 1))
    presence = np.max([_presence(table, sizes) for table in (consensus, *otherwise)], axis=0)
    views = consensus, _discriminant(scores, after), presence
    correction = Correction(offsets, gains, moved, heat, mapping, strengths, *views)
    own = space, directions, samples, codes, neighbourhoods, links, pooling, sizes
    return Survey(*own, alignment, logits, correction, resemblance, dissent)


def _discriminant(scores: Array, probabilities: Array) -> Linear:
    """Linear discriminant analysis of centred scores, with soft labels."""
    scores = scores.astype(np.float64)
    means, sizes = group_means(scores, probabilities), probabilities.sum(axis=0)
    within = (scores.T @ scores - (means.T * sizes) @ means) / len(scores)
    within += (_SHRINKAGE * np.trace(within) / len(within) + 1e-9) * np.eye(len(within))
    slopes = np.linalg.solve(within, means.T)
    bias = np.log(sizes + 1e-3) - (means * slopes.T).sum(axis=1) / 2
    return Linear(slopes.astype(np.float32), bias.astype(np.float32))


def _presence(consensus: Array, sizes: Array) -> Array:
    """The logarithm of each label's share of the neighbourhoods that it wins, over its share of all probability."""
    tables = softmax(_HARDENING * np.log(consensus + 1e-6)), consensus
    won, spread = (sizes @ table / sizes.sum() + _RARE / table.shape[1] for table in tables)
    return np.log(won / spread, dtype=np.float32)


def _resemblance(means: Array, profiles: TypeProfiles) -> float:
    """The cosine between what sets a type apart and what sets a neighbourhood apart, for the best few of those.

    A neighbourhood is set against the reference's centre, which suits a sorted query, and against the query's own,
    which suits a large batch effect.
    """
    types = profiles.means[profiles.sizes > 0]
    centre = types.mean(axis=0)
    cosines = (unit(means - origin) @ unit(types - centre).T for origin in (centre, means.mean(axis=0)))
    return max(float(np.quantile(each.max(axis=1), 0.95)) for each in cosines)
