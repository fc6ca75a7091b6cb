"""Tools that annotate cells and analyse the result."""

import lazy_loader

from .._garbage import uncollected

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = uncollected()(__getattr__)  # loading a tool makes many objects and no garbage
