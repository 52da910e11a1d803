"""Markov chains in files: as a transition matrix, or as a list of edges."""
