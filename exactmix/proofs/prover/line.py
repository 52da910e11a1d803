"""The sign of a smooth function on (0, oo): two tails, and a cover of balls between them."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from exactmix.proofs.prover.algebra import expand, factors
from exactmix.proofs.prover.balls import enclose
from exactmix.proofs.prover.limits import limit
from exactmix.proofs.prover.sign import UNKNOWN, Sign, sign_by_inspection, sign_of_ball

_MOST_BALLS = 2000
_MOST_DERIVATIVES = 5
_MOST_DOUBLINGS = 12


@dataclass(frozen=True)
class _Tail:
    """The function has this strict sign from `cut` to one end of the half-line."""

    sign: Sign
    cut: sp.Rational


def sign_on_half_line(f: sp.Expr, x: sp.Symbol) -> Sign:
    """Return the strict sign of `f`, which must be smooth on (0, oo) and have no variable but `x`."""
    near_zero = _tail(f, x, sp.S.Zero, _MOST_DERIVATIVES)
    tail = near_zero and _tail(f, x, sp.oo, _MOST_DERIVATIVES)
    if near_zero is None or tail is None or near_zero.sign.strict != tail.sign.strict:
        return UNKNOWN
    return near_zero.sign | _cover(f, x, near_zero.cut, tail.cut) | tail.sign


def _cover(f: sp.Expr, x: sp.Symbol, lo: sp.Rational, hi: sp.Rational) -> Sign:
    """Return the strict sign of `f` on [lo, hi], by bisection in ball arithmetic.

    No piece contains a zero, and the pieces are closed and touch, so they all have one sign.
    """
    slope = f.diff(x)
    pieces, count = [(lo, hi)], 0
    while pieces and count + len(pieces) <= _MOST_BALLS:
        left, right = pieces.pop()
        middle, radius = (left + right) / 2, (right - left) / 2
        centre = enclose(f, middle)
        mean_value_form = centre + enclose(slope, left, right) * enclose(x, -radius, radius)
        if sign_of_ball(enclose(f, left, right)).strict or sign_of_ball(mean_value_form).strict:
            count += 1
        elif sign_of_ball(centre).strict == sign_of_ball(enclose(f, lo)).strict != 0:
            pieces += [(left, middle), (middle, right)]
        else:
            return UNKNOWN
    if pieces:
        return UNKNOWN
    return sign_of_ball(enclose(f, lo)).by(f"a cover of [{lo}, {hi}] by balls, {count} in all")


def _tail(f: sp.Expr, x: sp.Symbol, end: sp.Expr, derivatives: int) -> _Tail | None:
    """Return the strict sign of `f` near `end`, as the product of the signs of its factors."""
    tails = []
    for factor, exponent in factors(f):
        tail = _factor_tail(factor, x, end, derivatives)
        if tail is None:
            return None
        tails.append(_Tail(tail.sign**exponent, tail.cut))
    sign = tails[0].sign
    for tail in tails[1:]:
        sign *= tail.sign
    return _Tail(sign, (max if end is sp.oo else min)(tail.cut for tail in tails))


def _factor_tail(f: sp.Expr, x: sp.Symbol, end: sp.Expr, derivatives: int) -> _Tail | None:
    """Return the sign of one factor near `end`: directly, or from its limit and the sign of its derivative."""
    if (sign := sign_by_inspection(f)).strict:
        return _Tail(sign, sp.S.One)
    outwards = sp.Integer(2) if end is sp.oo else sp.S.Half
    if end == 0:
        for cut in (outwards**k for k in range(_MOST_DOUBLINGS)):
            if (sign := sign_of_ball(enclose(f, end, cut))).strict:
                return _Tail(sign, cut)
    slope = _tail(f.diff(x), x, end, derivatives - 1) if derivatives else None
    if slope is None:
        return None
    # Beyond the slope's cut, f moves strictly in this direction on its way to the end.
    direction = slope.sign if end is sp.oo else -slope.sign
    final = limit(f, x, end)
    if final is not None and expand(final) == 0:
        return _Tail((-direction).by(f"a zero at {end}, by the sign of the derivative"), slope.cut)
    # A monotone function stays between its value at the cut and its limit.
    wanted = direction.strict if final is None else sign_by_inspection(final).strict
    for cut in (slope.cut * outwards**k for k in range(_MOST_DOUBLINGS)):
        if (sign := sign_of_ball(enclose(f, cut))).strict == wanted != 0:
            return _Tail(sign.by(*direction.rules, f"a monotone tail towards {end}"), cut)
    return None
