"""Formants and anti-formants over whole corpora, and likelihood ratios from them."""

import sys

import lazy_loader

__version__ = "0.3.0.dev0"

# The public names are listed in __init__.pyi and imported on first use.
_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    found = _find(name)
    if name == "export":
        # The function takes the place of the package of that name. Python finds the last part of
        # `import polezero_fast.export.tables as t` as its attribute, so it must have the modules.
        members = vars(sys.modules[f"{__name__}.export"])
        vars(found).update({k: x for k, x in members.items() if isinstance(x, type(sys))})
    return found
