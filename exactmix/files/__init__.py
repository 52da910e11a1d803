"""Reading and writing models, matrices and data.

`loading` recognises a source and hands it to one parser. Parsers give plain matrices or named
arrays, which `stochastic` and `conventions` turn into models. `saving` goes the other way.
"""

# The "format" of every JSON object that exactmix writes: models, witnesses, reports and `--json`.
FORMAT = 1
