"""Formants and anti-formants over whole corpora, and likelihood ratios from them."""

import lazy_loader

__version__ = "0.2.0.dev0"

# The public names are listed in __init__.pyi and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
