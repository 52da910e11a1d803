"""The alternating Gibbs sampler of models with Gaussian visible units.

Each module derives its own error bounds, with φ and Φ for the standard normal density and distribution
function. They cite four facts by number.

1. Only the hidden layer matters. v given h has the same law in the chain and in π. So for t ≥ 1 the distance
   of (v, h) from π is that of h, and no more than that of the previous v.
2. A shifted normal law. N(0, I) and N(x, I) are erf(‖x‖/√8) ≤ ‖x‖/√(2π) apart.
3. Pinsker's inequality. TV ≤ √(KL/2).
4. The trapezoid rule. Let f be analytic and vanish at both ends of the strip |Im x| ≤ y, with ∫|f| ≤ M along
   each line in it. Then η·Σₖ f(kη) is within 2M/(e^(2πy/η) − 1) of ∫f. Indeed Poisson's formula makes the
   error the sum of f's Fourier transform at 2πk/η for k ≠ 0, and moving the contour bounds each term by
   M·e^(−2π|k|y/η).
"""

from typing import cast

from exactmix.errors import InputError
from exactmix.models.base import Capability
from exactmix.models.gaussian import ContinuousModel, GaussianRBM, NReLURBM
from exactmix.models.gaussian_bernoulli import GaussianBernoulliRBM
from exactmix.samplers.continuous.base import ContinuousKernel
from exactmix.samplers.continuous.bernoulli import GaussianBernoulliKernel
from exactmix.samplers.continuous.gaussian import GaussianKernel
from exactmix.samplers.continuous.nrelu import NReLUKernel
from exactmix.samplers.continuous.thresholded import ThresholdedKernel


def continuous_kernel(model: ContinuousModel) -> ContinuousKernel:
    """The kernel for this kind of hidden unit: binary, rectified, normal, or normal with a threshold."""
    if model.has(Capability.ENERGY):
        return GaussianBernoulliKernel(cast(GaussianBernoulliRBM, model))
    if isinstance(model, NReLURBM):
        return NReLUKernel(model)
    if isinstance(model, GaussianRBM):
        return GaussianKernel(model) if model.threshold is None else ThresholdedKernel(model)
    raise InputError(f"no sampler is known for a {type(model).__name__}")
