"""RBMs with Gaussian visible units."""

from typing import Any, NoReturn

from exactmix.certified.exact import text
from exactmix.certified.functions import proved_sign
from exactmix.certified.parse import ExactArray, positive
from exactmix.certified.precision import isolated
from exactmix.errors import InputError, UndefinedError, quoted
from exactmix.models.base import (
    Capability,
    HeldWeights,
    Model,
    ModelParameter,
    RandomModel,
    Shape,
    bias_array,
    unit_array,
    weight_array,
)
from exactmix.models.draws import Rng, pick


class ContinuousModel(Model):
    """A model in which v given h is normal, with mean a + Wh and standard deviations sigma."""

    capabilities = Capability.UNITS | Capability.WEIGHTS | Capability.LAYERS | Capability.VISIBLE_NOISE
    W = HeldWeights()

    @isolated
    def __init__(self, W: object, a: object, sigma: object) -> None:
        self.W = held = weight_array(W, "W", is_held=True)
        self.n: int = held.shape[0]
        self.m: int = held.shape[1]
        self.a = bias_array(a, "a", held, 0)
        self.sigma = _deviations(sigma, "sigma", self.n, "row of W")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.n, self.m


class _RealOnBothSides(ContinuousModel):
    """A model that is given only by its two conditional laws, which need not come from any energy."""

    def sample(self, *_: object, **__: object) -> NoReturn:
        """Raises UndefinedError, as this is a question for a model with an energy."""
        raise UndefinedError(
            f"both layers of a {self.title} are continuous, and this is answered for discrete models. "
            "For real visible units and binary hidden ones, use GaussianBernoulliRBM"
        )

    moments = log_probability = log_partition = mean_log_likelihood = tempered = clamp = sample


class GaussianRBM(_RealOnBothSides):
    """Gaussian on both sides: v given h is normal with mean a + Wh, and h given v with mean b + Wᵀv.

    What other libraries call a Gaussian RBM has binary hidden units. That is `GaussianBernoulliRBM`.

    Args:
        W: The weights, n × m, visible by hidden.
        a, b: The visible and the hidden biases. They are 0 by default.
        sigma, s: The standard deviations of the visible and of the hidden units. They are 1 by default.
        threshold: B, to clip every draw to [−B, B].

    >>> round(em.GibbsChain(em.GaussianRBM([[0.5]])).rate(), 4)
    0.25
    """

    type = "gaussian-rbm"
    title = "Gaussian-Gaussian RBM"
    parameters = {
        "W": ModelParameter("weight", ("n", "m")),
        "a": ModelParameter("bias", ("n",), default=0),
        "b": ModelParameter("bias", ("m",), default=0),
        "sigma": ModelParameter("deviation", ("n",), default=1, latex=r"\sigma"),
        "s": ModelParameter("deviation", ("m",), default=1),
        "threshold": ModelParameter("setting", form="scalar", latex="B"),
    }
    capabilities = (
        ContinuousModel.capabilities
        | Capability.HIDDEN_BIASES
        | Capability.HIDDEN_NOISE
        | Capability.SPECTRUM
    )

    @isolated
    def __init__(
        self,
        W: object,
        a: object = None,
        b: object = None,
        sigma: object = None,
        s: object = None,
        *,
        threshold: object = None,
    ) -> None:
        super().__init__(W, a, sigma)
        self.b = bias_array(b, "b", self.held("W"), 1)
        self.s = _deviations(s, "s", self.m, "column of W")
        self.threshold = None if threshold is None else positive(threshold, "threshold")

    def summary(self) -> dict[str, Any]:
        return super().summary() | ({} if self.threshold is None else {"threshold": text(self.threshold)})


class NReLURBM(_RealOnBothSides):
    """v given h is normal with mean a + Wh. h given v is max(0, Z), with Z normal around z = Wᵀv.

    Args:
        W: The weights, n × m, visible by hidden.
        a, sigma: The biases and the standard deviations of the visible units. They are 0 and 1 by default.
        noise: Whether sigmoid(z) is the "variance" of Z or its "sd".

    >>> em.NReLURBM([[0.5]], noise="sd")
    NReLURBM(W=[[0.5]], noise='sd')
    """

    type = "nrelu-rbm"
    title = "Gaussian-NReLU RBM"
    parameters = {
        "W": ModelParameter("weight", ("n", "m")),
        "a": ModelParameter("bias", ("n",), default=0),
        "sigma": ModelParameter("deviation", ("n",), default=1, latex=r"\sigma"),
        "noise": ModelParameter("setting", form="scalar", default="variance"),
    }

    @isolated
    def __init__(self, W: object, a: object = None, sigma: object = None, *, noise: str = "variance") -> None:
        super().__init__(W, a, sigma)
        if not isinstance(noise, str) or noise not in ("variance", "sd"):
            raise InputError(f'noise must be "variance" or "sd", not {quoted(noise)}')
        self.noise = noise

    @classmethod
    def propose(cls, rng: Rng, shape: Shape) -> RandomModel:
        return super().propose(rng, shape)._replace(settings={"noise": pick(rng, "variance", "sd")})


def _deviations(values: object, name: str, count: int, units: str) -> ExactArray:
    array = unit_array(values, name, (count,), units, default=1)
    for position, value in enumerate(array):
        if proved_sign(value) != 1:
            raise InputError(
                f"{name}[{position}] is {text(value)[:40]}, but a standard deviation is positive"
            )
    return array
