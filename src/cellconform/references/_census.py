"""A reference drawn from CZ CELLxGENE Census, and its cache."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import anndata as ad
from anndata import AnnData

from .._files import PathLike, cache_folder, replacing
from .._inputs import ORIGIN
from .._messages import check_whole, listing, logger, require_extra
from .._random import RngLike, as_seed, stream
from ._sample import FEWEST_OF_A_TYPE, choose_cells
from ._store import NoSuchCellsError, Store

_WHERE_TO_FETCH = (
    ". It installs only with Python 3.13, on Linux or macOS. Make this call once in such an environment, and it will "
    "work in any other from the saved sample."
)
RELEASE = "2025-11-08"  # a long-term release, which CZ CELLxGENE plans to serve for five years
MOST_CELLS = 200_000
MOST_STUDIES = 50
_ORGANISMS = {
    "human": "homo_sapiens",
    "mouse": "mus_musculus",
    "marmoset": "callithrix_jacchus",
    "macaque": "macaca_mulatta",
    "chimpanzee": "pan_troglodytes",
}
_ENOUGH_STUDIES = 3  # to be the batches, in place of the donors
# The library's default is 1 GiB for each column that is read.
_BUFFERS = dict.fromkeys(["py.init_buffer_bytes", "soma.init_buffer_bytes"], 32 * 2**20)


class _Request(NamedTuple):
    """All that the sample depends on."""

    tissues: list[str]
    organism: str
    diseases: list[str] | None
    primary_only: bool
    n_cells: int
    n_studies: int
    census_version: str | None
    uri: str | None
    seed: int

    @property
    def file_name(self) -> str:
        words = re.sub(r"[^a-z0-9]+", "-", " ".join([self.organism, *self.tissues]).lower())[:60]
        return f"census-{words}-{hashlib.sha256(json.dumps(self).encode()).hexdigest()[:16]}.h5ad"

    @property
    def source(self) -> str:
        return f"the Census of {self.census_version}" if self.uri is None else f"the Census at {self.uri!r}"


def census(
    tissue: str | Sequence[str],
    *,
    organism: str = "human",
    disease: str | Sequence[str] | None = "normal",
    primary_only: bool = True,
    n_cells: int = 12_000,
    n_studies: int = 10,
    census_version: str | None = None,
    uri: PathLike | None = None,
    cache: PathLike | None = None,
    rng: RngLike = 0,
) -> AnnData:
    """Draw a reference for a tissue from CZ CELLxGENE Census. It needs the extra `census`.

    The sample is spread evenly over cell types, and within each over studies and donors. It is saved, and the same
    call then works offline.

    Parameters
    ----------
    tissue
        A broad or narrow tissue as the Census names it, such as `"blood"` or `"heart left ventricle"`, or several.
    organism
        `"human"`, `"mouse"`, `"marmoset"`, `"macaque"`, `"chimpanzee"`, or a Latin name.
    disease
        The donors' condition, or several. `None` takes all.
    primary_only
        Whether to leave out cells that repeat those of another dataset.
    n_cells
        The most cells to draw, up to 200,000.
    n_studies
        The most studies to draw from, up to 50. Those that add the most cell types are taken.
    census_version
        The date of a release, by default 2025-11-08. With `uri`, it is the name to record for that store.
    uri
        A mirror or a local store to read in place of the public service.
    cache
        The folder to save the sample in: by default that of `CELLCONFORM_DATA`, or the user's cache.
    rng
        A seed or generator.

    Returns
    -------
    Counts, with `cell_type`, `study`, `donor` and more in `.obs`. Pass them to `annotate` or `fit` with no `label_key`.
    `.uns["cellconform_reference"]["studies"]` lists the datasets to cite.

    Examples
    --------
    >>> import cellconform as cc
    >>> cc.tl.annotate(query, cc.references.census("lung"))  # doctest: +SKIP
    """
    check_whole("n_cells", n_cells, 2 * FEWEST_OF_A_TYPE, MOST_CELLS)
    check_whole("n_studies", n_studies, 1, MOST_STUDIES)
    if primary_only not in (True, False):
        raise ValueError(f"primary_only must be True or False, not {primary_only!r}.")
    latin = "_".join(str(organism).lower().split())
    request = _Request(
        _names("tissue", tissue),
        _ORGANISMS.get(latin, latin),
        None if disease is None else _names("disease", disease),
        bool(primary_only),
        int(n_cells),
        int(n_studies),
        _release(census_version, uri),
        None if uri is None else str(uri) if "://" in str(uri) else os.path.abspath(os.path.expanduser(uri)),
        as_seed(rng),
    )
    require_extra("census", "pooch", for_function="cc.references.census")
    path = cache_folder(cache) / request.file_name
    if (reference := _cached(path)) is None:
        require_extra("census", "cellxgene_census", for_function="cc.references.census", note=_WHERE_TO_FETCH)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch, ad.settings.override(allow_write_nullable_strings=True):
            _download(request).write_h5ad(scratch, compression="gzip", compression_opts=1)
        reference = ad.read_h5ad(path)
    obs = reference.obs
    logger.info(
        f"{len(obs):,} cells of {obs['cell_type'].nunique()} types, {obs['donor'].nunique()} donors and "
        f"{obs['study'].nunique()} studies from {request.source}, kept in {path}. Cite the datasets in "
        f".uns[{ORIGIN!r}]['studies']."
    )
    return reference


def _names(argument: str, value: object) -> list[str]:
    names = list(value) if isinstance(value, list | tuple | set) else [value]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError(f"{argument} must be a name or a list of names, not {value!r}.")
    return sorted({str(name).strip().lower() for name in names})


def _release(version: str | None, uri: PathLike | None) -> str | None:
    if uri is not None:
        return None if version is None else str(version)
    if version is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", str(version)):
        raise ValueError(
            f"census_version must be the date of a release, such as {RELEASE!r}, not {version!r}. A name that moves "
            "from release to release would not give the same reference twice."
        )
    return str(version or RELEASE)


def _cached(path: Path) -> AnnData | None:
    if not path.exists():
        return None
    try:
        return ad.read_h5ad(path)
    except Exception as error:  # a damaged file can make the reader raise anything
        logger.info(f"{path} is damaged ({error}), so the cells are fetched again.")
        return None


def _download(request: _Request) -> AnnData:
    import cellxgene_census

    where = {"census_version": request.census_version} if request.uri is None else {"uri": request.uri}
    logger.info(f"Choosing cells of {listing(request.tissues)} from {request.source}.")
    try:
        with cellxgene_census.open_soma(**where, tiledb_config=_BUFFERS) as opened:
            return _draw(Store(opened, request.organism), request)
    except NoSuchCellsError as error:
        raise ValueError(str(error)) from None
    except Exception as error:  # TileDB, Arrow and requests each have errors of their own
        check = "the connection and census_version" if request.uri is None else "that uri is a Census's `soma` folder"
        raise OSError(
            f"Could not read {request.source}: {str(error).rstrip('.') or type(error).__name__}. Nothing was saved. "
            f"Check {check}, and try again."
        ) from error


def _draw(store: Store, request: _Request) -> AnnData:
    conditions = [f"({store.tissue_filter(request.tissues)})"]
    if request.diseases is not None:
        conditions.append(store.disease_filter(request.diseases))
    if request.primary_only:
        store.require("is_primary_data")
        conditions.append("is_primary_data == True")
    condition = " and ".join(conditions)
    ids = choose_cells(store.metadata(condition), request.n_cells, request.n_studies, stream(request.seed, "census"))
    if len(ids):
        logger.info(f"Downloading {len(ids):,} cells.")
    if not len(ids) or (reference := store.cells(ids)).obs["cell_type"].nunique() < 2:
        raise NoSuchCellsError(
            f"The Census has fewer than two types with {FEWEST_OF_A_TYPE} cells where {condition}. Name a broader "
            "tissue, or pass disease=None."
        )
    reference.uns[ORIGIN] = {
        "label_key": "cell_type",
        "batch_key": "study" if reference.obs["study"].nunique() >= _ENOUGH_STUDIES else "donor",
        "census_version": request.census_version or "unknown",
        "organism": request.organism,
        "filter": condition,
        "studies": store.citations(reference.obs),
    }
    return reference
