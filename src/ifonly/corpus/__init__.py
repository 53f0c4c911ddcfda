"""The tool for people's own documents. The competition's packages never import it."""

import lazy_loader

# __init__.pyi lists the public names. Each is imported on first use, which keeps commands quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
