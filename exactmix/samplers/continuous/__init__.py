"""The alternating Gibbs sampler of models with Gaussian visible units."""

from exactmix.errors import InputError
from exactmix.models.gaussian import ContinuousModel, GaussianRBM, NReLURBM
from exactmix.samplers.continuous.base import ContinuousKernel
from exactmix.samplers.continuous.gaussian import GaussianKernel
from exactmix.samplers.continuous.nrelu import NReLUKernel
from exactmix.samplers.continuous.thresholded import ThresholdedKernel


def continuous_kernel(model: ContinuousModel) -> ContinuousKernel:
    """The sampler of a Gaussian-Gaussian RBM, thresholded or not, or of a Gaussian-NReLU RBM."""
    if isinstance(model, NReLURBM):
        return NReLUKernel(model)
    if isinstance(model, GaussianRBM):
        return GaussianKernel(model) if model.threshold is None else ThresholdedKernel(model)
    raise InputError(f"a GaussianRBM or an NReLURBM is needed, not {type(model).__name__}")
