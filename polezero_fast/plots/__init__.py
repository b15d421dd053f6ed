"""Pictures. Each function draws on a matplotlib Axes and returns it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
