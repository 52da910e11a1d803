"""Numbers with proved error bounds. Everything else in the package computes with these.

- `exact`, `functions` and `parse` hold exact reals: rationals, and closed forms such as 2·log(3).
- `enclosure`, `numeric` and `printing` hold results: intervals that contain the true value.
- `tables`, `kernels` and `eigenvalues` hold arrays and matrices with error bounds.
- `arithmetic` says whether those are made of floats, balls or rationals, and `precision` tries each in turn.

python-flint has traps:

- The built-in `max` is unsound on balls, so use `a.max(b)`.
- A comparison of balls is false when it is unknown.
- `arb(0.1)` does not contain 1/10.
- `x**2` is NaN for a ball centred on 0, and `log(-1)` is a silent NaN.
- Balls cannot be pickled, and the precision is global.
"""
