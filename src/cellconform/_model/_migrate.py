"""Bringing the content of an older model file to the present format. Only names and arrays are handled here."""

from typing import Any

Tree = dict[str, Any]


def migrate(model: Tree, version: int) -> Tree:
    """The content of a file of that format, as the present one would hold it."""
    # Format 3 only added `circles` and `measured_shares`, which may be absent.
    return _from_format_1(model) if version == 1 else model


def _from_format_1(model: Tree) -> Tree:
    model = _without_class_names(model)
    settings, base = model["settings"], model.pop("base")
    name = settings["classifier"]
    settings["classifier"] = {"name": name, "options": settings.pop("knn_options")}
    _rename(model, groups="feature_groups", profiles="type_means")
    _rename(model.get("cells", {}), stands_for="sample_weights")

    trained = base.pop("trained")
    _rename(trained["profiles"], freedom="degrees_of_freedom")
    _rename(trained.get("atlas", {}), home="unshifted")
    head = trained.get("head", {})
    base["calibration"]["cross_validated"] = False
    base["classifier"] = {
        "inverse_temperature": 1.0,  # it was part of the weights
        "space": base.pop("space") | {"unit_length": False},
        "profiles": trained["profiles"],
        "embedding": {key: part[key] for part in (trained, head) for key in ("axes", "atlas", "groups") if key in part},
        "gene_logit": trained["genes"],
        "head": {"name": name, "parameters": head | {"blend": trained["blend"]} if name == "logit" else head},
    }
    return model | {"pretrained": base}


def _without_class_names(group: Tree) -> Tree:
    return {key: _without_class_names(v) if isinstance(v, dict) else v for key, v in group.items() if key != "record"}


def _rename(group: Tree, **names: str) -> None:
    group.update({new: group.pop(old) for old, new in names.items() if old in group})
