"""Models with exact parameters, their norms and their partition functions."""
