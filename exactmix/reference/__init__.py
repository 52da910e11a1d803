"""A second implementation of the questions about a small chain, written straight from their definitions.

It shares no algorithm with the certified engine. Hunts run it in floats, to choose what to certify, and
`replay` runs it in rationals and balls, as an independent check.
"""

from exactmix.reference.chain import Reference, within_reach
from exactmix.reference.matrices import knows, state_count
from exactmix.reference.numbers import BeyondFloats

__all__ = ["BeyondFloats", "Reference", "knows", "state_count", "within_reach"]
