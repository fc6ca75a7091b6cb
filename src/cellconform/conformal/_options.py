"""The choices that shape the sets, checked once."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._messages import check_alpha, check_choice, check_whole, listing
from ._types import Floats

if TYPE_CHECKING:
    from ..ontology import Hierarchy

METHODS = ("ontology", "climb", "flat", "aps", "step", "rank")
COVERAGES = ("marginal", "classwise", "donor")
SHIFTS = ("auto", "none", "resample", "weighted")
MOST_TERMS = 5
_FEW_LABELS = 20
MOST_FOLDS = 1000
_FUNCTION = "custom"


class Unsaved(str):
    """Stands for a user's function in the options read back from a result, which cannot hold code."""


@dataclass(frozen=True, eq=False)
class SetOptions:
    """How sets are drawn. :func:`cellconform.tl.prediction_sets` describes each field."""

    alpha: float = 0.1
    method: str | Callable[..., Any] = "ontology"
    coverage: str = "marginal"
    shift: str = "auto"
    max_terms: int | str = "auto"
    proportions: Mapping[str, float] | pd.Series | Floats | None = None
    loss: str | pd.DataFrame | Floats | Callable[..., float] | None = None
    folds: int = 2
    seed: int = 0

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        if not callable(self.method) and not isinstance(self.method, Unsaved):
            check_choice("method", self.method, METHODS)
        check_choice("coverage", self.coverage, COVERAGES)
        check_choice("shift", self.shift, SHIFTS)
        if isinstance(self.loss, str) and not isinstance(self.loss, Unsaved):
            check_choice("loss", self.loss, ["miscoverage", "distance"])
            if self.loss == "miscoverage":
                object.__setattr__(self, "loss", None)
        if isinstance(self.max_terms, str):
            check_choice("max_terms", self.max_terms, ["auto"])
        else:
            check_whole("max_terms", self.max_terms, 1, MOST_TERMS)
        check_whole("folds", self.folds, 2, MOST_FOLDS)
        self._check_combination()
        # Through its decimal form, so that a float32 0.1 is the 0.1 that the user typed.
        object.__setattr__(self, "alpha", float(str(self.alpha) if isinstance(self.alpha, np.floating) else self.alpha))

    def _check_combination(self) -> None:
        if self.corrects_label_shift and self.coverage != "marginal":
            reason = {
                "classwise": "classwise coverage already holds under any change of proportions",
                "donor": "differences between donors' proportions are already part of that calibration",
            }[self.coverage]
            raise ValueError(
                f"shift={self.shift!r} cannot be combined with coverage={self.coverage!r}: {reason}. "
                "Use shift='none' or 'auto'."
            )
        if self.proportions is not None and not self.corrects_label_shift:
            raise ValueError(f"proportions has no effect with shift={self.shift!r}. Use 'resample' or 'weighted'.")
        if self.folds != 2 and (self.shift != "resample" or self.proportions is not None):
            raise ValueError("folds has an effect only with shift='resample' and no proportions.")
        if self.loss is not None and self.coverage == "classwise":
            raise ValueError(
                "loss cannot be combined with coverage='classwise': a loss judges a whole set, "
                "while classwise calibration decides on each label alone. Use coverage='marginal' or 'donor'."
            )

    @property
    def corrects_label_shift(self) -> bool:
        """Whether the calibration cells are brought to the query's proportions."""
        return self.shift in ("resample", "weighted")

    @property
    def fewest_cells(self) -> int:
        """The least number of calibration cells (or donors) with which a label can be ruled out."""
        n = math.ceil(1 / self.alpha) - 1
        return n - 1 if 1 / n <= self.alpha else n

    def term_limit(self, hierarchy: "Hierarchy") -> int | None:
        """`max_terms`, or None for no limit.

        A limit buys short names with larger sets. Unnamed groups give none, and with many labels the price is steep.
        """
        if not isinstance(self.max_terms, str):
            return self.max_terms
        n_labels = len(hierarchy.labels)
        return 2 if n_labels <= _FEW_LABELS and hierarchy.showable[n_labels:-1].any() else None

    def shares(self, labels: Sequence[str]) -> Floats | None:
        """`proportions` in label order, summing to 1."""
        given = self.proportions
        if given is None:
            return None
        if isinstance(given, Mapping | pd.Series):
            named = {str(label): share for label, share in given.items()}
            if unknown := sorted(set(named) - set(labels)):
                raise ValueError(f"proportions names {listing(unknown)}, but the labels are {listing(labels)}.")
            given = np.array([named.get(label, 0) for label in labels])
        shares = _numbers(given, (len(labels),), "proportions must map labels to their shares of the query")
        if not shares.any():
            raise ValueError("proportions are all 0. Give the share of the query that each label has.")
        return shares / shares.sum()

    def loss_table(self, labels: Sequence[str]) -> Floats:
        """A `loss` given as a table, in label order."""
        given: Any = self.loss
        if isinstance(given, pd.DataFrame):
            given = given.rename(index=str, columns=str)
            if absent := [label for label in labels if label not in given.index or label not in given.columns]:
                raise ValueError(f"loss needs a row and a column for every label, and lacks {listing(absent)}.")
            given = given.loc[list(labels), list(labels)]
        table = _numbers(given, (len(labels), len(labels)), "loss must be a table of true labels by set members")
        if table.max() > 1 or table.diagonal().any():
            raise ValueError("loss must be 0 for the true label and at most 1 elsewhere. Divide it by its maximum.")
        return table

    def to_dict(self, labels: Sequence[str]) -> dict[str, Any]:
        """The options as numbers, text and arrays in label order."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values["proportions"] = self.shares(labels)
        for name in ("method", "loss"):
            if callable(values[name]):
                values[name] = _FUNCTION
        if values["loss"] is not None and not isinstance(values["loss"], str):
            values["loss"] = self.loss_table(labels)
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "SetOptions":
        """The options among `values`, which may hold other parameters too."""
        known = {field.name: values[field.name] for field in fields(cls) if field.name in values}
        for name in ("method", "loss"):
            if isinstance(known.get(name), str) and known[name] == _FUNCTION:
                known[name] = Unsaved(_FUNCTION)
        return cls(**known)


def _numbers(values: Any, shape: tuple[int, ...], rule: str) -> Floats:
    problem = ValueError(f"{rule}: {' by '.join(map(str, shape))} finite numbers, none negative.")
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise problem from None
    if array.shape != shape or not np.isfinite(array).all() or (array < 0).any():
        raise problem
    return array
