"""`prove`: where a claim holds and where it fails, at every point of a range of parameters.

`proving` divides the range into boxes, which `regions` keeps. `formulas` decides a claim on one box, and asks
`chains` for the quantities of the model. Both compute in the affine forms of `certified`.
"""
