"""Find cell populations in single-cell RNA-seq data, from recipes of pluggable stages."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so that the CLI starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
