"""Pictures. Each function draws on a matplotlib Axes and returns it."""

import lazy_loader

_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    found = _find(name)
    from polezero_fast.arguments import with_checks

    return with_checks(__name__, name, found)
