"""The version, apart from the package's root so that no module need import that."""

__version__ = "0.3.0"
