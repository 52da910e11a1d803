"""What `exactmix analyze` says about a model.

`analyze` answers the questions of `exactmix.questions`, `rows` turns the answers into text, and
`checkpoints` makes one table of several analyses. `derive` gives closed forms for a family of models.
"""
