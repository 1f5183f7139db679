"""Forecast gridded fields with STAC and tables with STNN, in JAX.

The public names are listed in `__init__.pyi`. Each is imported when first used, because JAX and
xarray take seconds to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
