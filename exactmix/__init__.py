"""Certified mixing times of small Gibbs samplers, and a checker for the theorems about them.

The names here, with `exactmix.testing` and `exactmix.plots`, are the public interface. They load on first
use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from exactmix.budget import limits as limits

_HOMES = {
    "budget": ("limits",),
    "certified.enclosure": ("Enclosure",),
    "claims.outcome": ("Outcome",),
    "errors": ("ExactmixError", "InputError", "LimitError", "UndecidedError", "UndefinedError"),
    "files.loading": ("load",),
    "files.saving": ("save",),
    "gibbs.chain": ("GibbsChain",),
    "markov.chain": ("MarkovChain",),
    "markov.mixing": ("MixingTime",),
    "models.families": ("theorem_15_rbm", "theorem_16_rbm"),
    "models.gaussian": ("GaussianRBM", "NReLURBM"),
    "models.norms": ("norm",),
    "models.rbm": ("DBM", "RBM", "SoftmaxRBM"),
    "models.spin": ("Boltzmann", "Ising"),
    "paper.lookup": ("check",),
    "search.hunt": ("HuntResult", "hunt"),
    "search.replay": ("Replay", "replay"),
    "search.sweep": ("Sweep", "sweep"),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in ("plots", "testing"):
        return import_module(f"exactmix.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'exactmix' has no attribute {name!r}")
    return getattr(import_module(f"exactmix.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
