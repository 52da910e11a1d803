"""Exact reals, enclosures, and the arithmetics that carry error bounds."""
