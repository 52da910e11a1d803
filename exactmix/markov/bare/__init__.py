"""A bare chain: one that is given by its transition matrix, and not by a model and a sampler."""
