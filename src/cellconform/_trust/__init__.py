"""How far each prediction can be trusted: whether the cell is of an unseen type, or a doublet."""

from ._doublets import DOUBLET_SIGNS, Doublets
from ._groups import NovelGroups, find_groups
from ._novelty import novel_cells, unseen_log_odds, with_doublets
from ._signs import SIGNS, Signs, answers_nearby, measure_signs

__all__ = [
    "DOUBLET_SIGNS",
    "SIGNS",
    "Doublets",
    "NovelGroups",
    "Signs",
    "answers_nearby",
    "find_groups",
    "measure_signs",
    "novel_cells",
    "unseen_log_odds",
    "with_doublets",
]
