"""Time-delay reservoir computing. Names load on first use, so importing costs nothing."""

import lazy_loader

__version__ = "0.1.0"

# `__init__.pyi` lists the names, for this and for type checkers alike.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
