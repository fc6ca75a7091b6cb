"""The layout of a model file: every group and the name of every entry.

These names are the format, and no class name is part of it. To change one, raise `FORMAT_VERSION` and add a step to
`_migrate.py`. An entry that is None is left out, and one that is absent is read as None, so adding one needs no step.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

from .._features import Atlas, BatchMapping, Embedding, GeneSpace, ReferenceCells, TypeProfiles
from .._inputs import Genes
from ..classifiers import CLASSIFIERS, ClassifierChoice, Linear, TrainedClassifier, classifier_class
from ..conformal import Calibration, Evidence
from ..ontology import Hierarchy
from ._pretrained import Pretrained
from ._settings import Settings

FORMAT_VERSION = 3


class _Codec(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _group(build: Callable[..., Any], plain: str = "", **nested: _Codec) -> _Codec:
    """A group with the `plain` entries (arrays, numbers and text) and `nested` groups: `build`'s arguments."""
    entries = dict.fromkeys(plain.split(), _Codec(lambda value: value, lambda value: value)) | nested

    def encode(value: Any) -> dict[str, Any]:
        found = {name: getattr(value, name) for name in entries}
        return {name: entries[name].encode(item) for name, item in found.items() if item is not None}

    def decode(stored: dict[str, Any]) -> Any:
        return build(**dict.fromkeys(entries) | {name: entries[name].decode(item) for name, item in stored.items()})

    return _Codec(encode, decode)


def _encode_head(head: Any) -> dict[str, Any]:
    name = next(name for name in CLASSIFIERS if classifier_class(name) is type(head))
    parameters = {field.name: getattr(head, field.name) for field in fields(head)}
    return {"name": name, "parameters": {key: value for key, value in parameters.items() if value is not None}}


_CLASSIFIER = _group(
    TrainedClassifier,
    "inverse_temperature",
    space=_group(GeneSpace, "slots total mean scale unit_length"),
    profiles=_group(TypeProfiles, "sizes means variances shares degrees_of_freedom"),
    embedding=_group(
        Embedding, "axes groups", atlas=_group(Atlas, "sizes means", unshifted=_group(BatchMapping, "centres shifts"))
    ),
    gene_logit=_group(Linear, "weights bias"),
    head=_Codec(_encode_head, lambda stored: classifier_class(stored["name"])(**stored["parameters"])),
)
_CALIBRATION = _group(
    Calibration,
    "truth held_out_donors from_query cross_validated",
    evidence=_group(Evidence, "probabilities strangeness blank"),
)
encode_model, decode_model = _group(
    dict,
    "kind feature_groups type_means maps merged study_of_batch measured_shares doubt",
    settings=_group(
        Settings,
        "label_key batch_key group_column integrate n_top_genes calibration_size balance use_rep seed",
        classifier=_group(ClassifierChoice, "name options"),
    ),
    genes=_Codec(Genes.to_dict, Genes.from_dict),
    hierarchy=_Codec(Hierarchy.to_dict, Hierarchy.from_dict),
    cells=_group(ReferenceCells, "values labels batches sample_weights circles"),
    pretrained=_group(Pretrained, "columns depths abundance", classifier=_CLASSIFIER, calibration=_CALIBRATION),
)
