"""Reading and writing models, matrices and data.

`loading` recognises a source and hands it to one parser. Parsers give plain matrices or named
arrays, which `stochastic` and `conventions` turn into models. `saving` goes the other way.
"""

from exactmix.errors import InputError, quoted

# The "format" of every JSON object that exactmix writes: models, witnesses, reports and `--json`.
FORMAT = 3


def require_format(version: object) -> None:
    """Refuse a file's "format" unless it is this one or an earlier one. MATLAB writes 3 as 3.0."""
    if str(version).removesuffix(".0") not in map(str, range(1, FORMAT + 1)):
        raise InputError(
            f'"format" is {quoted(version)}, but this version of exactmix reads formats 1 to {FORMAT}. '
            "A newer format needs a newer exactmix"
        )
