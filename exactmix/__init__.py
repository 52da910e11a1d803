"""Certified mixing times of small Gibbs samplers, and a checker for the theorems about them."""

__version__ = "0.1.0"
