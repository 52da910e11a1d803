"""The alternating sampler: draw h given v, and then v given h.

`step` is its `Transition`, which factors through the chain of the smaller layer (`layer_chain`), whose kernel
comes from `joint`. Models too large for that kernel have the methods of `matrix_free` and `one_layer`,
and at any size those of `weak_weights`.
"""
