"""Where on a map the cells go: on their own embedding, on the reference's, or on a layout made for the picture."""

from typing import NamedTuple

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from .._inputs import as_anndata
from .._messages import listing, logger
from .._random import sample_rows, stream
from .._results import Result

_AXIS_NAMES = {"umap": "UMAP", "tsne": "t-SNE", "spatial": "spatial", "draw_graph_fa": "FA", "pca": "PC"}
_PROJECTED = ("umap", "tsne")
_LAID_OUT = 2_000  # cells; any others go beside their nearest ones
_LEAST_LAID_OUT = 10

Points = NDArray[np.float64]


class Map(NamedTuple):
    """The name of the axes, the cells' coordinates, and those of the reference if it is drawn."""

    name: str
    points: Points
    behind: Points | None = None

    @property
    def is_spatial(self) -> bool:
        """Whether the coordinates are places in a tissue."""
        return is_spatial(self.name)


def is_spatial(basis: str) -> bool:
    """Whether coordinates with this name are places in a tissue."""
    return "spatial" in basis.lower()


def find_map(adata: AnnData, result: Result, basis: str | None, reference: AnnData | None) -> Map:
    """The coordinates that `basis` names, or by default the best that there are."""
    if reference is not None:
        return _with_reference(adata, result.key, basis, as_anndata(reference))
    found = default_basis(adata, result.key) if basis is None else _key(adata, basis, f"{result.key}_{basis}")
    if found is not None:
        return Map(_axis_name(found, result.key), _points(adata, found))
    if basis is not None:
        raise ValueError(f"Found no {basis!r} in .obsm, which has {listing(adata.obsm)}. Pass one, or leave basis out.")
    return Map(_AXIS_NAMES["tsne"], _lay_out(adata, result))


def default_basis(adata: AnnData, key: str) -> str | None:
    """The key of the best-known embedding in `.obsm`, if there is one."""
    *usual, last = _AXIS_NAMES
    return _key(adata, *usual, *(f"{key}_{name}" for name in _PROJECTED), last)


def _key(adata: AnnData, *names: str) -> str | None:
    """The first name that `.obsm` has, with or without `X_`, and in any case, since R writes `UMAP`."""
    folded = {stored.lower(): stored for stored in adata.obsm}
    for spelling in (spelling for name in names for spelling in (str(name), f"X_{name}")):
        if spelling in adata.obsm or spelling.lower() in folded:
            return spelling if spelling in adata.obsm else folded[spelling.lower()]
    return None


def _axis_name(stored: str, key: str) -> str:
    name = stored.removeprefix("X_").removeprefix(f"{key}_")
    return _AXIS_NAMES.get(name.lower(), name)


def _with_reference(adata: AnnData, key: str, basis: str | None, reference: object) -> Map:
    if not isinstance(reference, AnnData):
        raise ValueError(f"reference must be the AnnData with the map, not a {type(reference).__name__}.")
    for name in _PROJECTED if basis is None else [str(basis).removeprefix("X_").removeprefix(f"{key}_")]:
        # A query's own UMAP has nothing to do with the reference's. Any other embedding that is named may be shared.
        own = _key(adata, f"{key}_{name}", *[name] * (name.lower() not in _PROJECTED))
        if own is not None and (theirs := _key(reference, name)) is not None:
            return Map(_axis_name(theirs, key), _points(adata, own), _points(reference, theirs))
    raise ValueError(
        f"The cells have no place on a map of the reference: their .obsm has {listing(adata.obsm)}, and the "
        f"reference's {listing(reference.obsm)}. Give the reference an 'X_umap' and annotate again, pass an embedding "
        "that both share as basis, or leave reference out."
    )


def _points(adata: AnnData, basis: str) -> Points:
    stored: np.ndarray = np.asarray(adata.obsm[basis])
    if stored.ndim == 2 and stored.shape[1] >= 2:
        points = stored[:, :2].astype(float)
        if np.isfinite(points).all(axis=1).any():
            return points
    raise ValueError(f".obsm[{basis!r}] cannot be drawn: it needs two dense columns of finite coordinates.")


def _lay_out(adata: AnnData, result: Result) -> Points:
    """A t-SNE of the cells in the reference's space, or of their probabilities. Unlike UMAP, it compiles nothing."""
    from sklearn.manifold import TSNE
    from sklearn.neighbors import KNeighborsRegressor

    space = adata.obsm.get(f"X_{result.key}")
    places = np.nan_to_num(np.log(result.probabilities + 1e-6) if space is None else np.asarray(space))
    rng = stream(0, "layout")
    rows = sample_rows(len(places), _LAID_OUT, rng)
    if len(rows) < _LEAST_LAID_OUT or places.shape[1] < 2 or not np.ptp(places[rows], axis=0).any():
        return np.tile(places, 2)[:, :2].astype(float)
    logger.info("The cells have no embedding, so they are laid out for this picture. scanpy.tl.umap stores one.")
    laid = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, random_state=0).fit_transform(places[rows])
    points = np.empty((len(places), 2))
    if len(rows) < len(places):
        points = KNeighborsRegressor(1).fit(places[rows], laid).predict(places).astype(float)
        points += rng.normal(scale=0.008 * np.ptp(laid), size=points.shape)
    points[rows] = laid
    return points
