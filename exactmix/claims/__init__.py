"""What a claim is, and how one is checked. Nothing here knows any particular paper.

A statement is a tree (`expressions`) of `operations` on `quantities` and free parameters, which `formulas`
parses and typesets. A `Subject` evaluates it on a model, `comparing` decides one comparison, `checking`
decides a claim on one instance, and `verdict` judges it on many. `lookup` starts from what a user typed.
"""
