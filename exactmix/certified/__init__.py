"""Numbers with proved error bounds. Everything else in the package computes with these.

- `exact`, `functions` and `parse` hold exact reals: rationals, and closed forms such as 2·log(3).
- `enclosure`, `numeric` and `printing` hold results: intervals that contain the true value.
- `tables`, `kernels` and `eigenvalues` hold arrays and matrices with error bounds.
- `arithmetic` says whether those are made of floats, balls or rationals, and `precision` tries each in turn.
"""
