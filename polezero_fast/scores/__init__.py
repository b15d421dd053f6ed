"""Calibration, fusion, bounds, metrics and trial lists: scores in and out."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["metrics"])
