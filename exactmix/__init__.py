"""Certified mixing times of small Gibbs samplers, and a checker for the theorems about them.

The names listed in `__init__.pyi`, with `exactmix.testing` and `exactmix.plots`, are the public interface.
Each is imported on first use, so that `import exactmix` is quick. The examples in their docstrings assume
`import exactmix as em`.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# `from exactmix import *` must not load matplotlib, or overwrite the importer's own version.
__all__ = [name for name in _names if name not in ("plots", "testing", "__version__")]
