"""The weight matrices that the paper constructs."""

from exactmix.certified.exact import Real, divide, log, sqrt
from exactmix.certified.parse import exact, positive, require_entries, whole
from exactmix.errors import InputError
from exactmix.models.gaussian import GaussianRBM
from exactmix.models.rbm import RBM


def two_block_weights(n: int, m: int, r: object) -> list[list[Real]]:
    """Return the weights r between units in the same half of their layers, and −r elsewhere."""
    n, m = _sizes(n, m)
    same = exact(r, "r")
    opposite = -same
    return [[same if (2 * i < n) == (2 * j < m) else opposite for j in range(m)] for i in range(n)]


def theorem_15_rbm(n: int, m: int, *, T: object = None, r: object = None) -> RBM:
    """The slow RBM of Tosh's Theorem 15.

    Args:
        n, m: The even numbers of visible and of hidden units.
        T, r: One of them: the number of steps that it is built to need, or the size of its weights.

    >>> em.theorem_15_rbm(2, 2, r=4)
    RBM(W=[[4, -4], [-4, 4]])
    """
    if (T is None) == (r is None):
        raise InputError("give either the target time T or the weight r")
    n, m = _sizes(n, m)
    if r is None:
        r = 2 * log(4 * positive(T, "T") * (n + m)) / min(n, m)
    return RBM(two_block_weights(n, m, r))


def theorem_16_rbm(n: int, m: int, *, T: object, B: object) -> GaussianRBM:
    """The slow thresholded Gaussian RBM of Tosh's Theorem 16.

    Args:
        n, m: The even numbers of visible and of hidden units.
        T: The number of steps that it is built to need.
        B: The threshold.

    >>> em.GibbsChain(em.theorem_16_rbm(2, 2, T=5, B=1)).mixing_time().lo >= 5
    True
    """
    n, m = _sizes(n, m)
    spread = sqrt(8 * log(4 * positive(T, "T") * max(n, m)))
    r = (1 + divide(spread, positive(B, "B"))) / min(n, m)
    return GaussianRBM(two_block_weights(n, m, r), threshold=B)


def _sizes(n: object, m: object) -> tuple[int, int]:
    visible, hidden = whole(n, "n", 2), whole(m, "m", 2)
    require_entries(visible * hidden, "W")
    if visible % 2 or hidden % 2:
        raise InputError(
            f"the layers are split in halves, so n and m must be even, not {visible} and {hidden}"
        )
    return visible, hidden
