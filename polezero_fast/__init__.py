"""Formants and anti-formants over whole corpora, and likelihood ratios from them."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi and imported on first use.
_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    found = _find(name)
    from polezero_fast.arguments import with_checks

    return with_checks(__name__, name, found)
