"""Where the published datasets come from, and their cache."""

from pathlib import Path
from typing import NamedTuple

from .._files import PathLike, cache_folder
from .._messages import require_extra

HOST = "https://raw.githubusercontent.com"


class Source(NamedTuple):
    """A folder on the host, the SHA-256 of each file in it, and the optional package that reads them."""

    folder: str
    files: dict[str, str]
    reader: str | None = None


SOURCES = {
    "ileum": Source(
        "M-Lampert/SC-GNN-Explain/3d2a4254cfcd775b24b5bbb98995b0c4d3737bc8/data/01_intestine",
        {
            "cell_by_gene.parquet": "320ea06c037b6dc8118e27f2436cf1c68210171638b1d58bb9cf6372ecd0a9e0",
            "cell_coords.parquet": "1179bca2f15acfbaba0e12f881a8d2e98539189f09b6cf78c74407f61089defb",
            "cluster_assignment.parquet": "83e97b655517227558d5abc68fe9fdac060ed672ab4f8258a9d8bbf07e9acc57",
        },
        "pyarrow",
    ),
    "stem_cell_colonies": Source(
        "usnistgov/Feature_variability/b98d69f994df4a42c8c7d5a6f6b11d949716ad8e/MCode",
        {
            "feature_variability_WIPP_results.csv": "6102f23694d00958d426fe077d67300dc7f7034866715ee00c96b4788ff7e4ab",
            "manual_annotation.csv": "599bb8f3206ec20c321e6784f81d30e7b2dabe9f513ab047ec33ec9bebdeb8e0",
        },
    ),
    "pbmc_chemistries": Source(
        "immunogenomics/symphony/3c804dd9826e2f6bc8c2dc225738d5eed94e5078/data",
        {
            "pbmcs_exprs_small.rda": "ab2e0886e28669eb3a5c5323b4035e972e12b125fd22a71c5f038b74734da076",
            "pbmcs_meta_small.rda": "07787c370ccb94b85616908c0c6c007b52bdcaf12415ef4cc770e9715a9af478",
        },
        "rdata",
    ),
}


def fetch(dataset: str, folder: PathLike | None) -> list[Path]:
    """The dataset's files, in the order listed; any that the cache lacks or holds damaged are downloaded."""
    source = SOURCES[dataset]
    for package in filter(None, ["pooch", source.reader]):
        require_extra("datasets", package, for_function=f"cc.datasets.{dataset}")
    import pooch

    cache = cache_folder(folder)
    for name, checksum in source.files.items():
        url = f"{HOST}/{source.folder}/{name}"
        try:
            pooch.retrieve(url, f"sha256:{checksum}", fname=name, path=cache)
        except OSError as error:
            raise OSError(
                f"Could not fetch {url} into {str(cache)!r}: {error}. "
                "Put the file there yourself, or name another folder with `cache` or CELLCONFORM_DATA."
            ) from error
    return [cache / name for name in source.files]
