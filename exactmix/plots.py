"""Pictures of one chain, drawn on a matplotlib `Axes`.

Each function takes a chain or a model. It draws on `ax`, or else on pyplot's current axes, and returns them.
What does not exist raises UndefinedError, and what is too large raises LimitError.
"""

from collections.abc import Iterable
from fractions import Fraction

from matplotlib.axes import Axes

from exactmix.certified.parse import whole
from exactmix.certified.printing import brief
from exactmix.claims.catalogue import catalogue_of
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.markov.chain import Chain
from exactmix.models.base import Model
from exactmix.models.chain import MarkovChain
from exactmix.report import chain_figures, model_figures
from exactmix.samplers.chain import chain_of

__all__ = ["bottleneck", "distance", "modes", "spectrum", "stationary", "timescales", "transition_matrix"]


def transition_matrix(chain: object, ax: Axes | None = None) -> Axes:
    """Draw the matrix of `chain` as an image on `ax`, for up to 1,024 states. A joint state is `v|h`.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.transition_matrix(em.RBM([[1]]), ax).get_xlabel()
    'to state'
    """
    found, ax = _chain(chain), _axes(ax)
    chain_figures.draw_matrix(ax, found)
    return ax


def stationary(chain: object, ax: Axes | None = None) -> Axes:
    """Draw the stationary law of `chain` on `ax`.

    Up to 64 states have a bar each, and more are drawn by rank. A Gaussian unit has its mean and spread.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.stationary(em.RBM([[1]]), ax).get_xlabel()
    'state'
    """
    found, ax = _chain(chain), _axes(ax)
    if not found.is_finite:
        chain_figures.draw_normal_law(ax, found)
    elif isinstance(found, MarkovChain):  # It may have several closed classes, each with its own law.
        chain_figures.draw_laws(ax, found, found.stationary_laws(digits=3))
    else:
        chain_figures.draw_laws(ax, found, [found.stationary(digits=3)])
    return ax


def distance(
    chain: object,
    ax: Axes | None = None,
    *,
    eps: object = Fraction(1, 4),
    start: object = None,
    times: Iterable[int] | None = None,
    bounds: bool = True,
) -> Axes:
    """Draw the distance d(t) of `chain` against t on `ax`.

    Args:
        eps: The level to mark.
        start: The start, or else the worst one.
        times: The times to draw. By default they run to a few times τ(eps).
        bounds: Whether to draw the paper's bounds that apply.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.distance(em.RBM([[1]]), ax, bounds=False).get_xlabel()
    'steps t'
    """
    found, ax = _chain(chain), _axes(ax)
    chosen = (
        chain_figures.times_for(chain_figures.mixing_scale(found, eps, start)) if times is None else times
    )
    chain_figures.draw_distance(
        ax, found, chosen, eps=eps, start=start, curves=catalogue_of().curves if bounds else None
    )
    return ax


def spectrum(chain: object, ax: Axes | None = None) -> Axes:
    """Draw the leading eigenvalues of `chain` on `ax`. Unlike `lambda2()`, they are uncertified floats.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.spectrum(em.RBM([[1]]), ax).get_xlabel()
    'rank, by modulus'
    """
    found, ax = _chain(chain), _axes(ax)
    chain_figures.draw_spectrum(ax, found)
    return ax


def bottleneck(chain: object, ax: Axes | None = None) -> Axes:
    """Draw the set of least conductance of `chain` on `ax`, against other cuts, for up to 1,024 states.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.bottleneck(em.RBM([[1]]), ax).get_yscale()
    'log'
    """
    found, ax = chain_figures.small_chain(_chain(chain)), _axes(ax)
    chain_figures.draw_bottleneck(ax, found, found.conductance(digits=3).set)
    return ax


def timescales(chain: object, ax: Axes | None = None, *, count: int = 5) -> Axes:
    """Draw the `count` slowest timescales of `chain` on `ax`, on a log axis. A bracket is a bar.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.timescales(em.RBM([[1]]), ax).get_yscale()
    'log'
    """
    found, ax = _finite(chain), _axes(ax)
    chain_figures.draw_timescales(ax, found.timescales(count, digits=3))
    return ax


def modes(chain: object, ax: Axes | None = None, *, shape: tuple[int, int] | None = None) -> Axes:
    """Draw a row on `ax` for each mode of `chain`: the mean of the visible units in its likeliest states.

    Args:
        shape: The rows and columns that the visible units fill, such as (28, 28), to draw them as images.

    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> em.plots.modes(em.RBM([[9, -9], [-9, 9]]), ax).get_xlabel()
    'visible unit'
    """
    found, ax = _finite(chain), _axes(ax)
    frame = None
    if shape is not None:
        if not isinstance(shape, tuple | list) or len(shape) != 2:
            raise InputError(f"shape must be (rows, columns), not {quoted(shape)}")
        sides = whole(shape[0], "shape[0]", 1), whole(shape[1], "shape[1]", 1)
        frame = model_figures.Frame.of(chain_figures.model_of(found), sides)
    listed = found.modes(digits=3)
    labels = [f"mass {brief(mode.mass, 2)}" for mode in listed]
    model_figures.draw_modes(
        ax, chain_figures.model_of(found), [mode.pictures for mode in listed], labels, frame
    )
    return ax


def _finite(source: object) -> Chain:
    if not (found := _chain(source)).is_finite:
        raise UndefinedError("this picture is of a chain with finitely many states")
    return found


def _chain(source: object) -> Chain:
    if isinstance(source, Chain):
        return source
    if not isinstance(source, Model):
        raise InputError(f"a picture needs a chain or a model, not {quoted(source)}")
    return chain_of(source)


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.gca()
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be a matplotlib Axes, not {quoted(ax)}")
    return ax
