"""The law of each visible unit given the hidden layer, in balls or in rationals."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactmix.certified.arithmetic import Arithmetic
from exactmix.certified.parse import ExactArray
from exactmix.certified.tables import Integers
from exactmix.models.layers import Layers


def exact_logits(layers: Layers, features: Integers) -> ExactArray:
    """For each row of hidden features, each visible group and each of its values, the log odds against 0."""
    logits = features.astype(object) @ layers.W.T + layers.a
    logits = logits.reshape(len(features), -1, layers.visible.alphabet - 1)
    return np.concatenate([np.full_like(logits[:, :, :1], Fraction(0)), logits], axis=2)


def unit_laws(logits: ExactArray, arithmetic: Arithmetic) -> NDArray[Any]:
    """The softmax along the last axis."""
    return arithmetic.exp(logits).normalised().values
