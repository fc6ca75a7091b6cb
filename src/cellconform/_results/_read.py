"""Reading a result back from an AnnData."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._inputs import as_anndata, obs_column, read_column
from .._messages import check_whole, listing
from ..conformal import Calibration, Codes, Evidence, Floats, Mask, Moved, SetOptions, is_overpicked
from ..ontology import Hierarchy, accepted_labels
from . import keys
from ._columns import Novelty
from ._levels import Level, describe_levels, read_levels
from ._stored import calibration_from_dict, from_stored

MOST_NEW_LABELS = 1_000


class Result:
    """The result under one key. Its arrays are those of the AnnData, so they are not to be changed."""

    def __init__(self, adata: AnnData, key: str) -> None:
        self._adata, self.key = adata, key
        self._record = record = from_stored(adata.uns[key])
        self.labels: tuple[str, ...] = tuple(record[keys.LABELS])
        self.package_version: str = record[keys.PACKAGE_VERSION]
        self.guarantee: str = record[keys.GUARANTEE]
        self.thresholds: Floats = record[keys.THRESHOLDS]
        self.params: dict[str, Any] = record[keys.PARAMS]
        self.diagnostics: dict[str, Any] = record[keys.DIAGNOSTICS]
        self.extra: dict[str, Any] = record[keys.EXTRA]

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The hierarchy that the sets follow."""
        return Hierarchy.from_dict(self._record[keys.HIERARCHY])

    @cached_property
    def options(self) -> SetOptions:
        """How the sets were drawn."""
        return SetOptions.from_dict(self.params)

    @cached_property
    def calibration(self) -> Calibration:
        """The calibration cells."""
        return calibration_from_dict(self._record[keys.CALIBRATION])

    @property
    def moved(self) -> Moved | None:
        """What the classifier found out about the query, if anything."""
        if keys.MOVED not in self._record:
            return None
        stored = self._record[keys.MOVED]
        stored = stored | {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        return Moved(**stored)

    @cached_property
    def obs(self) -> pd.DataFrame:
        """The result's columns, without their prefix."""
        names = {keys.prefixed(self.key, name): name for name in keys.OBS}
        present = [column for column in names if column in self._adata.obs.columns]
        if lost := [column for column, name in names.items() if column not in present and name not in keys.OPTIONAL]:
            raise ValueError(f"The result {self.key!r} has lost {listing(lost)} from .obs. Annotate again.")
        return pd.DataFrame({names[column]: obs_column(self._adata.obs, column, "The result's") for column in present})

    @cached_property
    def level_obs(self) -> pd.DataFrame:
        """The columns of the levels, without their prefix. They are worked out again where `.obs` lacks them."""
        columns = {name: keys.prefixed(self.key, name) for name in keys.level_columns(len(self.hierarchy.levels))}
        if self._record[keys.VERSION] > 1 and all(column in self._adata.obs.columns for column in columns.values()):
            return pd.DataFrame(
                {name: obs_column(self._adata.obs, column, "The result's") for name, column in columns.items()}
            )
        found, _ = describe_levels(self.sets, self.probabilities, self.hierarchy, self.is_novel)
        return pd.DataFrame(found, index=self.obs.index)

    def level(self, number: int | None) -> Level:
        """A level, counted from 1 for the coarsest, or with None the labels in their own order."""
        if number is None:
            return Level(list(self.labels), np.arange(len(self.labels)))
        check_whole("level", number, 1, len(self.hierarchy.levels))
        return read_levels(self.hierarchy)[number - 1]

    @property
    def probabilities(self) -> Floats:
        """Cells by labels."""
        return self._table(keys.PROBABILITIES)

    @cached_property
    def predicted(self) -> Codes:
        """Each cell's most probable label."""
        return self.probabilities.argmax(axis=1)

    @property
    def pvalues(self) -> Floats:
        """Cells by labels."""
        return self._table(keys.PVALUES)

    @property
    def sets(self) -> Mask:
        """Cells by labels."""
        return self._table(keys.SETS)

    @property
    def evidence(self) -> Evidence:
        """The classifier's output for the cells."""
        strangeness = self._table(keys.STRANGENESS) if self.calibration.evidence.strangeness is not None else None
        stored = {name: self._adata.obsm.get(keys.prefixed(self.key, name)) for name in keys.PER_CELL}
        per_cell = {name: np.asarray(column)[:, 0] for name, column in stored.items() if column is not None}
        return Evidence(self.probabilities, strangeness, **per_cell)

    @property
    def novelty(self) -> Novelty | None:
        """What was found of cells unlike the reference, if they were looked for."""
        if keys.NOVELTY_PVALUE not in self.obs:
            return None
        groups = self.obs[keys.NOVEL_GROUP].array.copy() if keys.NOVEL_GROUP in self.obs else None
        return Novelty(self.obs[keys.NOVELTY_PVALUE].to_numpy(), self.is_novel, groups)

    @property
    def embeddings(self) -> dict[str, Any]:
        """The cells' places that were written with the result and are still there."""
        names = {name: keys.embedding(self.key, name) for name in self._record.get(keys.EMBEDDED, ())}
        return {name: self._adata.obsm[entry] for name, entry in names.items() if entry in self._adata.obsm}

    def marked(self, name: str) -> Mask:
        """The cells that are `keys.BLANK` or `keys.PINNED`."""
        mark = self._adata.obsm.get(keys.prefixed(self.key, name))
        return np.zeros(self._adata.n_obs, dtype=bool) if mark is None else np.asarray(mark, dtype=bool)[:, 0]

    @property
    def extra_obsm(self) -> dict[str, Any]:
        """The further `.obsm` entries that were written with the result and are still there."""
        names = {name: keys.prefixed(self.key, name) for name in self._record[keys.EXTRA_OBSM]}
        return {name: self._adata.obsm[entry] for name, entry in names.items() if entry in self._adata.obsm}

    @property
    def is_novel(self) -> Mask:
        """The cells whose status is novel."""
        return np.asarray(self.obs[keys.STATUS] == keys.NOVEL)

    @property
    def is_unfamiliar(self) -> Mask:
        """The cells that may be novel, on too little evidence for that status. Results of format 1 have none."""
        return np.asarray(self.obs.reindex(columns=[keys.REASON])[keys.REASON] == keys.UNFAMILIAR)

    @property
    def reviewed(self) -> Mask:
        """The cells that the review queue picked."""
        obs, column = self._adata.obs, keys.prefixed(self.key, keys.REVIEWED)
        if column not in obs.columns:
            return np.zeros(self._adata.n_obs, dtype=bool)
        return np.asarray(obs_column(obs, column, "The result's").isin([True]), dtype=bool)

    def sampled(self, labelled: Mask) -> Mask:
        """The labelled cells, less those that were trained on or that owe their label to the review queue."""
        free = ~self.marked(keys.PINNED)
        labelled, queued = labelled & free, self.reviewed & free
        # A random sample holds some queued cells too. They are the hard ones, so leaving them out would bias it.
        return labelled & ~queued if queued.any() and is_overpicked(labelled[free], queued[free]) else labelled

    def truth(self, label_key: str) -> tuple[Codes, list[str]]:
        """Each cell's known label as a code, -1 for none, into the reference's labels followed by those it lacks."""
        found, codes = read_column(self._adata.obs, label_key, "label_key")
        new = sorted(set(found) - set(self.labels))
        if len(new) > MOST_NEW_LABELS:
            raise ValueError(f".obs[{label_key!r}] has {len(new):,} values that the reference lacks. Is it the labels?")
        if new:  # another name for one label, such as the one that our own columns give it
            accepted = dict(zip(new, accepted_labels(new, self.hierarchy, finer=False), strict=True))
            same = {name: self.labels[row.argmax()] for name, row in accepted.items() if row.sum() == 1}
            found, new = [same.get(name, name) for name in found], [name for name in new if name not in same]
        names = [*self.labels, *new]
        return np.append(pd.Index(names, dtype=object).get_indexer(found), -1)[codes], names

    def truth_at(self, label_key: str, level: Level) -> tuple[Codes, list[str]]:
        """As `truth`, into a level's groups. A broader name counts for the group that holds all its labels."""
        codes, names = self.truth(label_key)
        place = dict(zip(self.labels, level.group_of.tolist(), strict=True))
        groups, new = list(level.names), names[len(self.labels) :]
        for name, accepted in zip(new, accepted_labels(new, self.hierarchy, finer=False), strict=True):
            if len(within := set(level.group_of[accepted].tolist())) != 1:
                within = {len(groups)}
                groups.append(name)
            place[name] = within.pop()
        return np.array([*(place[name] for name in names), -1])[codes], groups

    def _table(self, name: str) -> Any:
        entry = keys.prefixed(self.key, name)
        table = self._adata.obsm.get(entry)
        if table is None or table.shape[1:] != (len(self.labels),):
            raise ValueError(
                f".obsm[{entry!r}] is missing, or lacks a column for each of the result's {len(self.labels)} labels. "
                "Annotate again."
            )
        return np.asarray(table)


def check_anndata(adata: object) -> None:
    """Refuse anything else."""
    if as_anndata(adata) is not adata:
        raise ValueError("The results of a MuData are in its RNA modality. Pass that, as in mdata['rna'].")
    if not isinstance(adata, AnnData):
        raise ValueError(f"Expected an AnnData, not a {type(adata).__name__}.")


def is_result(record: object) -> bool:
    """Whether an entry of `.uns` is a result's."""
    return isinstance(record, Mapping) and keys.VERSION in record


def read(adata: AnnData, key: str = "conformal") -> Result:
    """The result stored under `key`."""
    check_anndata(adata)
    if not is_result(adata.uns.get(key)):
        if keys.prefixed(key, keys.SET) in adata.obs.columns:
            raise ValueError(
                f"The cells have a result's columns, but .uns[{key!r}] is gone, as happens in anndata.concat. "
                f"Annotate the joined object, or, if its parts come from one call, copy .uns[{key!r}] from a part."
            )
        others = [name for name, record in adata.uns.items() if is_result(record)]
        hint = f"There are results under {listing(others)}: pass one as key." if others else ""
        raise ValueError(
            f"There is no result under key={key!r}. {hint or 'Run cc.tl.annotate or cc.tl.prediction_sets first.'}"
        )
    if (version := adata.uns[key][keys.VERSION]) > keys.FORMAT_VERSION:
        raise ValueError(
            f"The result {key!r} has format {version}, and this cellconform reads up to {keys.FORMAT_VERSION}. "
            "Upgrade cellconform."
        )
    try:
        return Result(adata, key)
    except KeyError as lost:
        raise ValueError(
            f".uns[{key!r}] lacks {lost}, as happens when results of different calls are merged. Annotate again."
        ) from None
