"""The page, exports and figures. A figure is a Matplotlib one, and needs no screen."""

import lazy_loader

# Drawing a recording should not load every study.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
