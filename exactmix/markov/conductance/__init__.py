"""The conductance of a set, and the least conductance of a chain."""

from exactmix.markov.conductance.bottleneck import Conductance, conductance, conductance_of

__all__ = ["Conductance", "conductance", "conductance_of"]
