"""A reference, ready to annotate queries."""

from dataclasses import dataclass, replace
from pathlib import Path

from .._arrays import Array
from .._features import ReferenceCells
from .._files import PathLike
from .._inputs import Genes
from .._messages import listing, logger
from ..classifiers import CLASSIFIERS
from ..ontology import Hierarchy
from ._file import read_fields, write_fields
from ._pretrained import Pretrained
from ._settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted reference. Get one from :func:`cellconform.tl.fit` or :func:`cellconform.read_model`.

    It holds a trained classifier, the hierarchy, and a bounded sample of the reference's expression, with which it
    refits itself for a query that lacks genes or is shallower.

    Examples
    --------
    >>> import cellconform as cc
    >>> model = cc.tl.fit(cc.datasets.toy(), label_key="cell_type")
    >>> "B cell" in model.labels
    True
    """

    settings: Settings
    kind: str
    genes: Genes
    feature_groups: Array | None
    hierarchy: Hierarchy
    type_means: Array
    cells: ReferenceCells | None
    pretrained: Pretrained | None = None
    maps: dict[str, Array] | None = None  # each cell's place on the reference's UMAP or t-SNE
    merged: dict[str, Array] | None = None  # the columns of `cc.get.merged_labels`
    study_of_batch: Array | None = None  # if there are enough studies to hold out whole ones
    measured_shares: Array | None = None  # of each gene's values, where studies filled in each other's
    doubt: str | None = None  # what, in how the cells were made ready, speaks against any guarantee

    def __repr__(self) -> str:
        held = "parameters alone" if self.cells is None else f"{len(self.cells):,} reference cells"
        return (
            f"cellconform Model: {len(self.labels)} labels from {self.settings.label_key!r}, {len(self.genes):,} "
            f"genes, classifier {self.settings.classifier.name!r}, hierarchy {self.hierarchy.source!r}, {held}"
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """The reference's labels, in the order of a result's columns."""
        return self.hierarchy.labels

    def write(self, path: PathLike, *, cells: bool = True) -> None:
        """Save the model as one HDF5 file. It replaces an existing model once it is whole, and never another file.

        Parameters
        ----------
        path
            The file, by custom ending in `.cellconform`.
        cells
            Whether to include the sample of reference cells: their expression, label and batch code, but no barcode
            or other annotation. Pass `False` for data that may not be shared. The model then does not look for
            novel cells, and refuses a query that lacks more than a few of its genes or is much shallower.

        Examples
        --------
        >>> import cellconform as cc
        >>> cc.tl.fit(cc.datasets.toy(), label_key="cell_type").write("blood.cellconform")
        """
        choice = self.settings.classifier
        if not choice.is_registered:
            raise ValueError(
                f"A model with your own {choice.name} cannot be saved without pickle. Use one of "
                f"{listing(CLASSIFIERS)} as classifier, or keep the reference and annotate from it."
            )
        if not cells and choice.implementation.holds_cells:
            raise ValueError(
                f"classifier={choice.name!r} consists of its training cells, so it cannot be saved with cells=False."
            )
        write_fields(self if cells else replace(self, cells=None, maps=None), path)
        if cells and self.cells is not None:
            logger.info(
                f"{Path(path).name} holds the expression, label and batch code of {len(self.cells):,} reference cells, "
                "without barcodes. If they may not be shared, write with cells=False (--no-cells)."
            )


def read_model(path: PathLike) -> Model:
    """Read a model that :meth:`Model.write` saved. No code in the file is run.

    Parameters
    ----------
    path
        The file.

    Examples
    --------
    >>> import cellconform as cc
    >>> cc.tl.fit(cc.datasets.toy(), label_key="cell_type").write("blood.cellconform")
    >>> cc.tl.annotate(cc.datasets.toy(rng=1), cc.read_model("blood.cellconform"))
    """
    return Model(**read_fields(path))
