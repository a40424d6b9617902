"""The suggestion sources. Each module in this package defines one as `SOURCE`."""

from importlib import import_module
from pkgutil import iter_modules

from models_ml.suggesting.items import Source

ALL_SOURCES: list[Source] = [
    import_module(f"{__name__}.{module.name}").SOURCE for module in iter_modules(__path__)
]
